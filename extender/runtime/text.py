"""Text that others wrote, made safe for one line of a log or a terminal."""


def one_line(text: str) -> str:
    """Line breaks, escape sequences and other control characters are spelled out, as in a string literal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
