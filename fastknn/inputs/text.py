"""Users' names, made safe to show."""


def printable(name: object) -> str:
    """With escapes for the characters that would steer a terminal or break an SVG."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(name))
