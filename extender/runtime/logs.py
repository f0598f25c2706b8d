"""Logs on standard error, as text or JSON. Names and messages come from users, so neither form lets them
start a line of their own."""

import json
import logging
import time
from typing import Any

from extender.runtime.text import one_line

RECORD = "history"  # an attribute of a log record: a namespace, and a line of its history


def _timestamp(record: logging.LogRecord) -> str:
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(record.created))}.{int(record.msecs):03d}Z"


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        lines = [f"{_timestamp(record)} {record.levelname:<7} {one_line(record.getMessage())}"]
        if record.exc_info and record.exc_info[1]:
            lines += [f"    {one_line(line)}" for line in self.formatException(record.exc_info).split("\n")]
        return "\n".join(lines)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, Any] = {
            "time": _timestamp(record),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info and record.exc_info[1]:
            entry["exception"] = self.formatException(record.exc_info)
        if history := getattr(record, RECORD, None):
            entry |= {"namespace": history[0], RECORD: json.loads(history[1])}
        return json.dumps(entry)


def set_up_logs(form: str, level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter() if form == "json" else TextFormatter())
    handler.addFilter(lambda record: form == "json" or not hasattr(record, RECORD))
    # Libraries stay at warning: their debug lines can hold credentials.
    logging.basicConfig(level=max(logging.WARNING, getattr(logging, level.upper())), handlers=[handler], force=True)
    logging.getLogger("extender").setLevel(level.upper())
    logging.captureWarnings(True)
