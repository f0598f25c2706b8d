"""Asks Prometheus for each node's load, and words the answer as NodeLoad objects.

The token is read from its file for each round, since it may rotate. No message quotes it, and no redirect is
followed, so it goes to the configured address alone.
"""

import math
import ssl
import time
from pathlib import Path
from typing import Any

import aiohttp
import orjson

from extender.config import Prometheus
from extender.documents import InputError, read_text
from extender.objects.kinds import NODE_LOADS, Raw
from extender.objects.pods import format_time

TIMEOUT_SECONDS = 20
LARGEST_REPLY = 16 << 20
_FUNCTIONS = {"mean": "avg_over_time", "deviation": "stddev_over_time"}


class PrometheusError(InputError):
    pass


async def node_loads(settings: Prometheus) -> list[Raw]:
    """Raises an InputError with a one-line cause."""
    loads: dict[str, dict[str, dict[str, float]]] = {}
    timestamp = format_time(time.time())
    async with aiohttp.ClientSession(
        headers=_authorization(settings),
        connector=aiohttp.TCPConnector(ssl=_tls(settings)),
        timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS),
    ) as session:
        for resource, series in (("cpu", settings.cpu_series), ("memory", settings.memory_series)):
            for figure, function in _FUNCTIONS.items():
                # Without `and`, a node that has stopped reporting would look current for a whole window.
                query = f"{function}({series}[{settings.window_seconds}s]) and {series}"
                for node, ratio in _by_node(await _ask(session, settings.url, query), settings).items():
                    loads.setdefault(node, {}).setdefault(resource, {})[figure] = 100 * ratio
    header = {"apiVersion": NODE_LOADS.api_version, "kind": NODE_LOADS.name, "timestamp": timestamp}
    return [{**header, "metadata": {"name": node}, **figures} for node, figures in loads.items()]


def _authorization(settings: Prometheus) -> dict[str, str]:
    if not settings.token_file:
        return {}
    token = read_text(Path(settings.token_file)).strip()
    if not (token and token.isascii() and token.isprintable()):
        raise PrometheusError(f"{settings.token_file}: must hold a token, on one line")
    return {"Authorization": f"Bearer {token}"}


def _tls(settings: Prometheus) -> ssl.SSLContext | bool:
    if settings.insecure_skip_verify or not settings.ca_file:
        return not settings.insecure_skip_verify
    try:
        return ssl.create_default_context(cafile=settings.ca_file)
    except OSError as error:
        cause = "holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise PrometheusError(f"{settings.ca_file}: {cause}") from None


async def _ask(session: aiohttp.ClientSession, url: str, query: str) -> Any:
    body = bytearray()
    try:
        async with session.get(f"{url}/api/v1/query", params={"query": query}, allow_redirects=False) as response:
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > LARGEST_REPLY:
                    raise PrometheusError(f"Prometheus at {url} has far more series than nodes for `{query}`")
    except TimeoutError:
        raise PrometheusError(f"Prometheus at {url} did not answer within {TIMEOUT_SECONDS} s") from None
    except (aiohttp.ClientError, OSError, ValueError) as error:
        # The text of the other errors may quote the request's headers.
        cause = error if isinstance(error, aiohttp.ClientConnectorError) else type(error).__name__
        raise PrometheusError(f"cannot reach Prometheus at {url}: {cause}") from None
    try:
        reply = orjson.loads(body)
    except orjson.JSONDecodeError:
        reply = None
    if response.status in (400, 422) and isinstance(reply, dict):
        raise PrometheusError(f"Prometheus at {url} refused `{query}`: {reply.get('error')!s:.200}")
    if response.status != 200:
        hint = "; check tokenFile" if response.status in (401, 403) else ""
        raise PrometheusError(f"Prometheus at {url} answered HTTP {response.status}{hint}")
    return reply


def _by_node(reply: Any, settings: Prometheus) -> dict[str, float]:
    """Where a node has several series, as behind replicas of Prometheus, the highest counts."""
    ratios: dict[str, float] = {}
    try:
        for sample in reply["data"]["result"]:
            node = sample["metric"].get(settings.node_label, "").partition(":")[0]  # `instance` may have a port
            ratio = float(sample["value"][1])
            if node and math.isfinite(ratio):
                ratios[node] = max(ratio, ratios.get(node, 0))
    except (AttributeError, LookupError, TypeError, ValueError):
        raise PrometheusError(f"{settings.url} did not answer as Prometheus would") from None
    return ratios
