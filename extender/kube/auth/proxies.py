"""Which proxy a request takes, by the rules of Go and so of kubectl. Python's differ in most details."""

import os
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

_NEVER_PROXIED = ("127.0.0.0/8", "::1")


def proxy_for(url: str, proxy_url: str = "") -> str | None:
    """A kubeconfig's `proxy-url` if there is one, or else what the environment says."""
    if proxy_url:
        return _supported(proxy_url, "proxy-url")
    parts = urlsplit(url)
    host, port = parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    exempt = (*_NEVER_PROXIED, *_variable("NO_PROXY").lower().split(","))
    name = f"{parts.scheme.upper()}_PROXY"
    proxy = _variable(name)
    if not proxy or host == "localhost" or any(_covers(entry.strip(), host, port) for entry in exempt):
        return None
    return _supported(proxy if "://" in proxy else f"http://{proxy}", name)


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _supported(proxy: str, setting: str) -> str:
    if not proxy.lower().startswith(("http://", "https://")):
        raise ValueError(f"{setting} must start with http:// or https://; SOCKS proxies (socks5://) are not supported")
    return proxy


def _covers(entry: str, host: str, port: int) -> bool:
    """`a.test` covers itself and its subdomains; `.a.test` and `*.a.test` only the subdomains."""
    if entry == "*":
        return True
    if entry.startswith("[") or entry.count(":") == 1:
        entry, _, only_port = entry.rpartition(":")
        if only_port not in ("", str(port)):
            return False
    try:
        return ip_address(host) in ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        domain = entry.removeprefix("*") if entry.startswith("*.") else entry
        return bool(domain) and (host == domain or host.endswith("." + domain.removeprefix(".")))
