"""The plurals of names, as biologists write them."""

from __future__ import annotations

_ENDINGS = {
    "us": ("i",),  # nuclei, villi
    "um": ("a",),  # bacteria
    "on": ("a",),  # mitochondria
    "a": ("ae", "ata"),  # hyphae, stomata
    "is": ("es",),  # mitoses
    "ex": ("ices",),  # cortices
    "ix": ("ices",),  # matrices
    "men": ("mina",),  # lumina
    "y": ("ies",),  # colonies
    "f": ("ves",),  # leaves
    "fe": ("ves",),
}
_IRREGULAR = {
    "child": "children",
    "corpus": "corpora",
    "foot": "feet",
    "goose": "geese",
    "louse": "lice",
    "man": "men",
    "mouse": "mice",
    "person": "people",
    "tooth": "teeth",
}


def plurals(name: str) -> list[str]:
    """Return all that could be the plural of a name's last word. Wrong ones do no harm."""
    forms, lower = [f"{name}s", f"{name}es"], name.lower()
    for ending, others in _ENDINGS.items():
        # With a stem of two letters or more, or "on" would take the word "a".
        if lower.endswith(ending) and len(name) > len(ending) + 1:
            forms += [name[: -len(ending)] + other for other in others]
    forms += [name[: -len(one)] + many for one, many in _IRREGULAR.items() if lower.endswith(one)]
    return forms
