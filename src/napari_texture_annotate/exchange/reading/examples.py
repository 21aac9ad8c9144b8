"""What every reader gives, and how that becomes a project's labels and examples."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ...errors import InputError
from ...images.pixel_set import PixelSet
from ...project.annotating import MAX_LABEL_VALUE, MAX_LABELS
from ...project.project import Project
from ...project.state import Example, Label, Outline
from ..filenames import folded

MAX_EXAMPLES = 200_000
MAX_MASK_BYTES = 2**31


class LabelRef(NamedTuple):
    """What a file says of a label. Any of it may be unknown."""

    name: str | None = None
    value: int | None = None
    colour: str | None = None
    background: bool = False

    @classmethod
    def of(cls, text: object) -> LabelRef:
        """Read a name, or a number, which is a label's value too."""
        name = str(text).strip()
        number = re.fullmatch(r"(\d{1,5})([.,]0+)?", name, re.ASCII)
        if number and 0 < int(number[1]) <= MAX_LABEL_VALUE:
            return cls(value=int(number[1]))
        return cls(name)


class Annotation(NamedTuple):
    """An example as a file gives it, before its label is found in the project."""

    image: str
    plane: int
    label: LabelRef
    pixels: PixelSet
    negative: bool = False
    outline: Outline | None = None


class Skipped(NamedTuple):
    reason: str
    """Such as "outside the image"."""
    place: str
    """Such as "line 4"."""


@dataclass(frozen=True)
class Imported:
    examples: int
    images: tuple[str, ...]
    labels: tuple[str, ...]
    notes: tuple[str, ...]
    """A sentence for each kind of thing that was left out. Show them to the user."""

    @property
    def summary(self) -> str:
        added = (
            f"Added {self.examples:,} example(s) of {len(self.labels)} label(s) "
            f"on {len(self.images):,} image(s)."
        )
        return " ".join((added, *self.notes))


def add_annotations(
    project: Project, found: Iterable[Annotation | Skipped], source: str
) -> Imported:
    """Add annotations and the labels that they need, as one undo step."""
    kept: list[Annotation] = []
    skipped: dict[str, list[str]] = defaultdict(list)
    held = 0
    for each in found:
        if isinstance(each, Skipped):
            skipped[each.reason].append(each.place)
            continue
        kept.append(each)
        held += each.pixels.mask.size
        if len(kept) > MAX_EXAMPLES or held > MAX_MASK_BYTES:
            raise InputError(
                f"{source} holds too much: one import takes {MAX_EXAMPLES:,} examples, whose boxes "
                f"cover {MAX_MASK_BYTES:,} pixels, at most."
            )
    reasons = [f"{len(places):,} {why} ({_first(places)})" for why, places in skipped.items()]
    if not kept:
        left_out = f": left out {', and '.join(reasons)}" if reasons else ""
        raise InputError(f"{source} holds no examples for these images{left_out}.")
    with project.step():
        labels = _labels(project, Counter(each.label for each in kept), source)
        project.add_examples(
            Example(
                each.image,
                each.plane,
                labels[each.label].value,
                each.negative,
                each.pixels,
                each.outline,
            )
            for each in innermost_last(kept)
        )
    return Imported(
        len(kept),
        tuple(dict.fromkeys(each.image for each in kept)),
        tuple(dict.fromkeys(label.name for label in labels.values())),
        tuple(f"Left out {reason}." for reason in reasons),
    )


def innermost_last(found: Iterable[Annotation]) -> list[Annotation]:
    """Put annotations in the order in which `settle` lets a gland inside stroma win.

    Larger ones come first and negatives last. The file's own order plays no part.
    """

    def order(each: Annotation) -> tuple:
        label = each.label
        return not each.negative, each.pixels.area, label.value or 0, _spelled(label.name or "")

    # Reversing a sort keeps equal ones as they were.
    return sorted(found, key=order, reverse=True)


def _first(places: list[str]) -> str:
    return ", ".join(places[:3]) + (", ..." if len(places) > 3 else "")


def _labels(project: Project, counts: Mapping[LabelRef, int], source: str) -> dict[LabelRef, Label]:
    """Find or add each tag's label, in an order that does not depend on the file's."""
    kinds = {tag._replace(name=tag.name and _spelled(tag.name)) for tag in counts}
    if len(kinds) > MAX_LABELS:
        raise InputError(
            f"{source} has {len(kinds):,} different labels; the limit is {MAX_LABELS}."
        )

    def order(tag: LabelRef) -> tuple:
        # Those that bring a value claim it first. Of "sky" and "Sky", the commoner is kept.
        name = tag.name or ""
        return (
            tag.value is None,
            tag.value,
            _spelled(name),
            -counts[tag],
            name.swapcase(),
            tag.colour or "",
        )

    return {
        tag: known_label(project.labels, tag) or _added(project, tag)
        for tag in sorted(counts, key=order)
    }


def _spelled(name: str) -> str:
    """Return a key that is equal for the ways in which one name gets typed."""
    return " ".join(folded(name).split()).rstrip(".")


def known_label(by_name: Mapping[str, Label], tag: LabelRef) -> Label | None:
    """Return the label that a tag means: by its name if it has one, or else by value or colour."""
    labels = by_name.values()
    if tag.name is None:
        alike = (n for n in labels if n.value == tag.value or n.colour == tag.colour)
        return by_name.get(str(tag.value or tag.colour)) or next(alike, None)
    # A legend that gives "a" and "A" values of their own means two labels.
    alike = (
        n for n in labels if _spelled(n.name) == _spelled(tag.name) and tag.value in (None, n.value)
    )
    return by_name.get(tag.name) or next(alike, None)


def _added(project: Project, tag: LabelRef) -> Label:
    free = all(label.value != tag.value for label in project.labels.values())
    name = tag.name or str(tag.value or tag.colour)
    return project.add_label(
        name, tag.value if free else None, colour=tag.colour, background=tag.background
    )
