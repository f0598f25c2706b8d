"""JSON for the verbs: orjson for a usual body, and the standard library for a large one and its reply.

orjson is quicker, but sets aside about ten times the text, and crashes the process if it cannot have that.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import orjson

from extender.documents import decode
from extender.objects.schema import FieldError
from extender.server.limits import DEEPEST_NESTING

LARGEST_USUAL_BODY = 8 << 20
TOO_DEEP = f"the body is nested deeper than {DEEPEST_NESTING} levels"
_NOT_JSON = "the body is not valid JSON"


class Codec(NamedTuple):
    loads: Callable[[str | bytes], Any]
    dumps: Callable[[Any], bytes]

    def parse(self, body: bytes) -> Any:
        if self is QUICK and body.startswith(b'{"'):  # as the scheduler sends it: UTF-8, which needs no copy
            with suppress(orjson.JSONDecodeError):
                return self.loads(body)
        try:
            return self.loads(decode(body).lstrip("\ufeff"))
        except UnicodeDecodeError as error:
            raise FieldError(f"{_NOT_JSON}: byte {error.start + 1} is not {error.encoding} text") from None
        except json.JSONDecodeError as error:
            if "depth" in error.msg or "recursion" in error.msg:
                raise FieldError(TOO_DEEP) from None
            if not body.strip():
                raise FieldError("the body is empty; send a JSON object") from None
            raise FieldError(f"{_NOT_JSON}: {error.msg} at line {error.lineno}, column {error.colno}") from None
        except RecursionError:
            raise FieldError(TOO_DEEP) from None
        except ValueError as error:
            raise FieldError(f"{_NOT_JSON}: {error}") from None


def _frugal_dumps(value: Any) -> bytes:
    try:
        return json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode()
    except RecursionError:
        raise FieldError(TOO_DEEP) from None
    except ValueError as error:  # json reads NaN and half a surrogate pair, which orjson refuses at once
        raise FieldError(f"{_NOT_JSON}: {error}") from None


QUICK = Codec(orjson.loads, orjson.dumps)
FRUGAL = Codec(json.loads, _frugal_dumps)


def codec_for(body: bytes) -> Codec:
    return QUICK if len(body) <= LARGEST_USUAL_BODY else FRUGAL
