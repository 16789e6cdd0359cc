"""Users' text, made safe to print."""


def printable(text: str) -> str:
    """The text with control characters spelled out, so that it cannot drive a terminal. Line breaks stay."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
