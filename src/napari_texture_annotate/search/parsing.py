"""From the text of a query to its condition, by recursive descent. Nothing is run as code."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import NamedTuple

from .conditions import (
    PRESENT,
    AllOf,
    AnyOf,
    Comparison,
    Condition,
    Count,
    InCategory,
    Measure,
    Not,
    Precedes,
    Share,
)
from .measurements import PLACES
from .scanner import QueryError, Scanner

MAX_DEPTH = 32
"""Of brackets and nots within each other."""

_ANYTHING = "label, object class or category"
_OPENING = (
    r"(find |show )?(all )?(images?|pictures?|recordings?) (with|that are|that have)|with|has"
)
_OR = r"or|\|\|?"
_AND = r"(,\s*)?(and|but|with)|&&?|,(?!\s*or\b)"
_NOT = r"not|no(?! (more|less|fewer) than)|without|!|~|-"
_BRACKETS = {r"\(": ")", r"\[": "]"}
_SIGNS = {
    ">=|=>|\u2265|at least|no (less|fewer) than": ">=",
    "<=|=<|\u2264|at most|up to|no more than": "<=",
    "!=|<>|\u2260": "!=",
    r">|(more|greater) than|(over|above)(?=\s*[\d.])": ">",
    r"<|(less|fewer) than|(under|below)(?=\s*[\d.])": "<",
    "==?|exactly": "=",
}
_MIRRORED = str.maketrans("<>", "><")
_RELATIONS = {
    "above|over|on top of": (0, False),
    "below|under|beneath": (0, True),
    "(to the )?left of": (1, False),
    "(to the )?right of": (1, True),
}
"""The axis, and whether the second label comes first along it."""
_PLACES = {
    place.replace(" ", r"[\s-]*").replace("centre", "cent(re|er)"): place
    for place in sorted(PLACES, key=len, reverse=True)
}


@dataclass(frozen=True)
class Vocabulary:
    """The names that a query may use. One that is of several kinds means the first."""

    labels: Mapping[str, int]
    """With their values."""
    kinds: Collection[str]
    """Of objects."""
    categories: Collection[str]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.labels, *self.kinds, *self.categories]))


@dataclass
class Needs:
    """What must be known of an image before a condition can be judged."""

    labels: bool = False
    kinds: set[str] = field(default_factory=set)
    categories: bool = False


class _Number(NamedTuple):
    """What it stands for depends on the measure, which may come after it."""

    digits: str
    percent: bool
    start: int


def parse(query: str, vocabulary: Vocabulary, needs: Needs) -> Condition:
    """Return a query's condition and add to `needs`, or raise a `QueryError`."""
    return _Parser(Scanner(query), vocabulary, needs).whole()


class _Parser:
    def __init__(self, scanner: Scanner, vocabulary: Vocabulary, needs: Needs) -> None:
        self._text, self._words, self._needs = scanner, vocabulary, needs
        self._names = vocabulary.names
        self._depth = 0

    def whole(self) -> Condition:
        if not self._sees_name():
            self._text.take(_OPENING)
        condition = self._any_of()
        if not self._text.ended:
            raise self._text.mistake("This bracket was never opened.")
        return condition

    def _any_of(self) -> Condition:
        parts = [self._all_of()]
        while self._text.take(rf"(,\s*)?({_OR})"):
            parts.append(self._all_of())
        return AnyOf(tuple(parts)) if parts[1:] else parts[0]

    def _all_of(self) -> Condition:
        """Terms side by side must all hold, with or without an "and" between them."""
        text, parts = self._text, [self._term()]
        while text.take(_AND) or not (text.ended or text.sees(rf"(,\s*)?({_OR})|[)\]]")):
            parts.append(self._term())
        return AllOf(tuple(parts)) if parts[1:] else parts[0]

    def _term(self) -> Condition:
        text, start = self._text, self._text.at
        if self._sees_name():
            return self._about_name()
        if text.take(_NOT):
            return Not(self._nested(self._term, start))
        if closing := text.choose(_BRACKETS):
            inner = self._nested(self._any_of, start)
            if not text.take("\\" + closing):
                raise text.expected(f"{closing!r} to close the bracket at character {start + 1}")
            return inner
        if text.take(r"category\s*(:|==?|is\b)?"):
            return self._category(self._name(self._words.categories, "category"))
        if text.take("mostly"):
            return Comparison(self._share(self._name(self._words.labels, "label")), ">", 0.5)
        sign = text.choose(_SIGNS)
        if sign or text.sees(r"\.?\d"):
            return self._after_number(sign, self._number())
        return self._about(self._measure())

    def _nested(self, read: Callable[[], Condition], start: int) -> Condition:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise self._text.mistake(f"Brackets and nots can be nested {MAX_DEPTH} deep.", start)
        condition = read()
        self._depth -= 1
        return condition

    def _about_name(self) -> Condition:
        start, name = self._text.at, self._name(self._names, _ANYTHING)
        if name in self._words.labels or name in self._words.kinds:
            self._text.at = start
            return self._about(self._measure())
        if self._text.sees("[<>=]|in"):
            raise self._text.mistake(f"{name!r} is a category, which has no amount or place.")
        return self._category(name)

    def _category(self, name: str) -> Condition:
        self._needs.categories = True
        return InCategory(name)

    def _about(self, measure: Measure) -> Condition:
        """Read what is said of a measure: "> 20%", "between 2 and 5", "above grass", or nothing."""
        text = self._text
        text.take("is|are")
        if text.take("between"):
            low = self._number()
            if not text.take("and|to|-"):
                raise text.expected('"and"')
            high = self._number()
            measure = self._placed(measure)
            return AllOf((self._compare(measure, ">=", low), self._compare(measure, "<=", high)))
        if sign := text.choose(_SIGNS):
            if self._sees_name() and not text.sees(r"\.?\d"):
                start, other = text.at, self._measure()
                if type(other) is not type(measure):
                    raise text.mistake("A share cannot be compared with a count.", start)
                return Comparison(measure, sign, other)
            number = self._number()
            return self._compare(self._placed(measure), sign, number)
        start = text.at
        if relation := text.choose(_RELATIONS):
            if not isinstance(measure, Share) or measure.place or measure.values[1:]:
                raise text.mistake("Only one whole label can lie beside another.", start)
            axis, swapped = relation
            other_value = self._words.labels[self._name(self._words.labels, "label")]
            first, second = [measure.values[0], other_value][:: -1 if swapped else 1]
            return Precedes(first, second, axis)
        if text.sees(r"[\d.]+\s*%?\s*($|[)\],&|]|(and|or)\b)"):
            raise text.expected("a comparison such as > or <")
        return Comparison(measure, ">=", PRESENT if isinstance(measure, Share) else 1)

    def _after_number(self, sign: str | None, number: _Number) -> Condition:
        """Read the rest of "at least 3 cells", "20% sky" or "20% < sky < 50%"."""
        text = self._text
        if not sign and (facing := text.choose(_SIGNS)):
            measure = self._measure()
            first = self._compare(measure, facing.translate(_MIRRORED), number)
            return AllOf((first, self._about(measure))) if text.sees("[<>\u2264\u2265]") else first
        text.take("of")
        measure = self._measure()
        return self._compare(measure, sign or (">=" if isinstance(measure, Share) else "="), number)

    def _measure(self) -> Measure:
        text, words = self._text, self._words
        if not self._sees_name() and text.take("count( of)?|number of"):
            bracketed = text.take(r"\(")
            count = self._count(self._name(words.kinds, "taught object class"))
            if bracketed and not text.take(r"\)"):
                raise text.expected("')'")
            return count
        start, name = text.at, self._name(self._names, _ANYTHING)
        if name in words.labels:
            return self._share(name)
        if name in words.kinds:
            return self._count(name)
        raise text.mistake(f"{name!r} is a category, which has no amount or place.", start)

    def _share(self, first: str) -> Measure:
        self._needs.labels = True
        names = [first]
        while self._text.take(r"\+"):
            names.append(self._name(self._words.labels, "label"))
        return self._placed(Share(tuple({self._words.labels[name] for name in names})))

    def _count(self, kind: str) -> Measure:
        self._needs.kinds.add(kind)
        return self._placed(Count(kind))

    def _placed(self, measure: Measure) -> Measure:
        text, start = self._text, self._text.at
        if text.sees("at (least|most)|on top of") or not text.take("(in|at|on)( the)?"):
            return measure
        if isinstance(measure, Count):
            raise text.mistake("Objects are counted in whole images, not in places.", start)
        if measure.place:
            raise text.mistake("A share has one place only.", start)
        if not (place := text.choose(_PLACES)):
            raise text.expected(f"a place ({', '.join(PLACES)})")
        text.take("third|corner")
        return replace(measure, place=place)

    def _number(self) -> _Number:
        start = self._text.at
        if not (found := self._text.number()):
            raise self._text.expected("a number such as 20% or 3")
        return _Number(*found, start)

    def _compare(self, measure: Measure, sign: str, number: _Number) -> Condition:
        amount = Decimal(number.digits)  # So that 7% is exactly what 7 pixels of 100 give.
        if isinstance(measure, Count):
            if number.percent:
                raise self._bad(number, f"{measure.kind!r} is counted, so it takes no percentage.")
            return Comparison(measure, sign, min(float(amount), 2.0**53))
        unit = 100 if number.percent or amount >= 1 else 1
        if amount > unit:
            raise self._bad(number, "A share is 100% at most.")
        if sign not in ("=", "!=") or not amount:
            return Comparison(measure, sign, float(amount / unit))
        # A share is never exactly 20%, so it is equal when it rounds to the digits typed.
        half = Decimal(5).scaleb(-len(number.digits.partition(".")[2]) - 1)
        low, high = float((amount - half) / unit), float((amount + half) / unit)
        near = AllOf((Comparison(measure, ">=", low), Comparison(measure, "<", high)))
        return near if sign == "=" else Not(near)

    def _bad(self, number: _Number, sentence: str) -> QueryError:
        self._text.at = number.start
        self._text.number()
        return self._text.mistake(sentence, number.start)

    def _name(self, known: Collection[str], kind: str) -> str:
        if (name := self._text.name(known, kind)) is None:
            raise self._text.stranger(known, kind)
        return name

    def _sees_name(self) -> bool:
        """Names come before the language's own words, so "no signal" can be a label."""
        start = self._text.at
        found = self._text.name(self._names, _ANYTHING) is not None
        self._text.at = start
        return found
