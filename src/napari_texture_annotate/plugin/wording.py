"""Words that several docks put together."""

from collections.abc import Sequence

MOST_LISTED = 200


def counted(number: int, noun: str) -> str:
    """Return such as "1 image" or "1,200 images"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listing(heading: str, sentences: Sequence[str]) -> str:
    """Give each sentence a line of its own, under the heading if there is one."""
    rest = [f"And {len(sentences) - MOST_LISTED:,} more."] * (len(sentences) > MOST_LISTED)
    return "\n".join(filter(None, [heading, *sentences[:MOST_LISTED], *rest]))
