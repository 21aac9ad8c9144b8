"""Words that several docks put together."""


def counted(number: int, noun: str) -> str:
    """Return such as "1 image" or "1,200 images"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"
