"""File names made from users' text: safe on every system, and never alike."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import count

from ..images.formats import SUFFIX

_LONGEST_BYTES = 80
_FORBIDDEN = re.compile(r'[<>:"/\\|?*]')
_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", re.IGNORECASE)


def safe_name(text: str) -> str:
    """Return `text` as part of a file name, changing only what some system would refuse."""
    printable = "".join(character if character.isprintable() else "_" for character in text)
    short = _FORBIDDEN.sub("_", printable).encode()[:_LONGEST_BYTES].decode(errors="ignore")
    name = short.strip(". ") or "_"
    return f"_{name}" if _DEVICES.match(name) else name


def is_plain_name(name: object) -> bool:
    """Tell whether this names a visible entry of a folder, and on no system a path out of it."""
    return isinstance(name, str) and not (
        name.startswith(".") or _FORBIDDEN.search(name) or not name.isprintable()
    )


def image_stem(name: str) -> str:
    """Return the start of the file names of an image's outputs."""
    return safe_name(SUFFIX.sub("", name))


def folded(name: str) -> str:
    """Return a key that is equal for names that macOS or Windows would take for one file."""
    return unicodedata.normalize("NFKC", name).casefold()


def numbered(stem: str) -> Iterator[str]:
    """Give "a", "a (2)", "a (3)" and so on."""
    yield stem
    yield from (f"{stem} ({number})" for number in count(2))


def distinct_names(texts: Iterable[str]) -> list[str]:
    """Return a safe name for each text, numbering those that would collide."""
    names: dict[str, str] = {}
    for text in texts:
        name = next(each for each in numbered(safe_name(text)) if folded(each) not in names)
        names[folded(name)] = name
    return list(names.values())
