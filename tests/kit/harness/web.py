"""One HTTP request to a program on loopback, whatever proxy the environment names."""

import contextlib
import http.client
from urllib.parse import urlsplit


def fetch(url, *, tls=None, body=None, timeout=30):
    """The status and the text. A body makes it a POST of JSON."""
    parts = urlsplit(url)
    if parts.scheme == "https":
        connection = http.client.HTTPSConnection(parts.netloc, timeout=timeout, context=tls)
    else:
        connection = http.client.HTTPConnection(parts.netloc, timeout=timeout)
    with contextlib.closing(connection):
        path = url.removeprefix(f"{parts.scheme}://{parts.netloc}") or "/"
        headers = {"Content-Type": "application/json"} if body else {}
        connection.request("POST" if body else "GET", path, body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def answers(url, **options):
    try:
        return fetch(url, **options)[0] == 200
    except (OSError, http.client.HTTPException):
        return False
