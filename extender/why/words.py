"""Times, as several checks and commands say them."""


def span(seconds: float) -> str:
    """As kubectl shows an age."""
    seconds = max(0, seconds)
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size:
            return f"{int(seconds // size)}{unit}"
    return f"{int(seconds)}s"


def ago(now: float, then: float) -> str:
    """Empty for a time that is not known."""
    return f"{span(now - then)} ago" if then else ""
