"""All that is on the calendar, as plain data."""

from typing import Any

from extender.engine.engine import Engine


def calendar_report(engine: Engine) -> list[dict[str, Any]]:
    return []
