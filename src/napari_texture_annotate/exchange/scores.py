"""What the scores of labels and of objects have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True, eq=False, kw_only=True)
class Scorecard(ABC):
    images: tuple[str, ...]
    unmatched: tuple[str, ...] = ()
    """The truth files that are named after no image."""
    taught: tuple[str, ...] = ()
    """The scored images that hold examples or finished labels, and so are no fair test."""

    @property
    @abstractmethod
    def tables(self) -> dict[str, pd.DataFrame]:
        """By the name of its file."""

    @property
    @abstractmethod
    def headline(self) -> str:
        """The main figures, such as "Mean IoU 0.912"."""

    @property
    def sentence(self) -> str:
        parts = [f"{self.headline} on {len(self.images):,} image(s)."]
        if self.taught:
            parts.append(f"You marked {len(self.taught):,} of them, which flatters the score.")
        if self.unmatched:
            parts.append(f"{len(self.unmatched):,} file(s) match no image.")
        return " ".join(parts)

    def __str__(self) -> str:
        tables = (
            table.to_string(index=False, na_rep="-", float_format="{:.3f}".format)
            for table in self.tables.values()
        )
        return "\n\n".join((*tables, self.sentence))
