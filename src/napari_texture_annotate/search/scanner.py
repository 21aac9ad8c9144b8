"""The text of a query: its names, numbers and phrases, and where a mistake lies."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from typing import TypeVar

from ..errors import InputError, unknown
from .plurals import plurals

Meaning = TypeVar("Meaning")

_QUOTES = {'"': '"', "'": "'", "`": "`", "\u201c": "\u201d", "\u2018": "\u2019", "\u201e": "\u201c"}
_SPACE = re.compile(r"\s*")
_WORD = re.compile(r"\w+|\S")
_IN_WORD = re.compile(r"\w")
_NUMBER = re.compile(r"(\d+(?:[.,]\d+)?|\.\d+)(\s*(?:%|per ?cent\b))?(?![\w.])", re.IGNORECASE)
_POINTER_REACH = 40


class QueryError(InputError):
    """A mistake in a query, which lies in `query[start:stop]`."""

    query = ""
    start = stop = 0

    @property
    def pointer(self) -> str:
        """Two lines: the query around the mistake, and carets under it."""
        first = max(self.start - _POINTER_REACH, 0)
        shown = re.sub(r"\s", " ", self.query[first : self.start + _POINTER_REACH])
        carets = "^" * min(max(self.stop - self.start, 1), _POINTER_REACH)
        return f"{shown}\n{' ' * (self.start - first)}{carets}"


def quoted(name: str) -> str:
    """Write a name so that a query reads it as one, whatever it holds."""
    return '"' + re.sub(r'(["\\])', r"\\\1", name) + '"'


def spelled(name: str, names: Iterable[str]) -> str:
    """Write a name bare if it is plain words, and no other of the `names` starts with them."""
    shadowed = any(other.casefold().startswith(f"{name} ".casefold()) for other in names)
    return name if re.fullmatch(r"[^\W\d]\w*( \w+)*", name) and not shadowed else quoted(name)


class Scanner:
    """Goes through a query. A method that finds what it looks for moves past it and any spaces."""

    def __init__(self, query: str) -> None:
        self.query, self.at = _composed(query), 0
        self._move(0)

    @property
    def ended(self) -> bool:
        return self.at == len(self.query)

    def sees(self, phrase: str) -> re.Match | None:
        """Look for a regular expression, in any case, and not as the start of a longer word."""
        pattern = rf"(?:{phrase})(?!(?<=[^\W\d])[^\W\d])".replace(" ", r"\s+")
        return re.compile(pattern, re.IGNORECASE).match(self.query, self.at)

    def take(self, phrase: str) -> bool:
        if found := self.sees(phrase):
            self._move(found.end())
        return bool(found)

    def choose(self, phrases: Mapping[str, Meaning]) -> Meaning | None:
        """Return the meaning of the first of the phrases that comes next."""
        return next((meaning for phrase, meaning in phrases.items() if self.take(phrase)), None)

    def number(self) -> tuple[str, bool] | None:
        """Return a number's digits, and whether it is marked as a percentage."""
        if found := _NUMBER.match(self.query, self.at):
            self._move(found.end())
            return found[1].replace(",", "."), bool(found[2])
        return None

    def name(self, known: Collection[str], kind: str) -> str | None:
        """Read a quoted name, or else the longest known one, in any case and in the plural too."""
        if closing := _QUOTES.get(self.query[self.at : self.at + 1]):
            return self._quoted_name(closing, known, kind)
        fits = []
        for name in known:
            written = _composed(name).strip()
            for form in written, *plurals(written):
                typed = self.query[self.at : (end := self.at + len(form))]
                cut_short = form[-1].isalnum() and _IN_WORD.match(self.query, end)
                if typed.casefold() == form.casefold() and not cut_short:
                    fits.append((end, form == written, typed == form, name))
        if not fits:
            return None
        stop, *_, name = max(fits, key=lambda fit: fit[:3])
        self._move(stop)
        return name

    def mistake(self, sentence: str, start: int | None = None) -> QueryError:
        """Return the error for what was read since `start`, or by default for the next word."""
        if start is None:
            start, stop = self.at, self.at + len(self._next_word)
        else:
            stop = len(self.query[: self.at].rstrip())
        where = "At the end" if start == len(self.query) else f"At character {start + 1}"
        error = QueryError(f"{where} of the query: {sentence[0].lower()}{sentence[1:]}")
        error.query, error.start, error.stop = self.query, start, stop
        error.add_note(error.pointer)
        return error

    def expected(self, what: str) -> QueryError:
        instead = f", not {self._next_word[:_POINTER_REACH]!r}" if self._next_word else ""
        return self.mistake(f"Expected {what}{instead}.")

    def stranger(self, known: Collection[str], kind: str) -> QueryError:
        """Return the error for finding no name where one is needed."""
        if not self._next_word[:1].isalpha() or self.sees("and|or|in"):
            return self.expected(f"the name of a {kind}")
        return self.mistake(_no_such(kind, self._next_word, known))

    @property
    def _next_word(self) -> str:
        found = _WORD.match(self.query, self.at)
        return found[0] if found else ""

    def _quoted_name(self, closing: str, known: Collection[str], kind: str) -> str:
        start = self.at
        rest = re.compile(rf"((?:\\.|[^\\{closing}])*){closing}", re.DOTALL)
        found = rest.match(self.query, start + 1)
        if not found:
            raise self.mistake("This quotation mark is never closed.")
        self._move(found.end())
        typed = re.sub(rf"\\([\\{closing}])", r"\1", found[1])
        for fold in str, str.casefold:
            for name in known:
                if fold(_composed(name)) == fold(typed):
                    return name
        raise self.mistake(_no_such(kind, typed, known), start)

    def _move(self, to: int) -> None:
        spaces = _SPACE.match(self.query, to)
        assert spaces
        self.at = spaces.end()


def _composed(text: str) -> str:
    """Keyboards and file systems differ on whether an accented letter is one character or two."""
    return unicodedata.normalize("NFC", text)


def _no_such(kind: str, typed: str, known: Collection[str]) -> str:
    by_folded = {name.casefold(): name for name in known}
    if close := difflib.get_close_matches(typed.casefold(), by_folded, 1):
        return f"There is no {kind} named {typed!r}: did you mean {by_folded[close[0]]!r}?"
    return str(unknown(kind, typed[:_POINTER_REACH], known))
