"""What became of each input of an export or a batch."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

NEARLY_ALL = 0.95


@dataclass
class Outcome:
    """What became of each input."""

    written: dict[str, list[Path]] = field(default_factory=dict)
    already_done: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    """A sentence for each."""
    summaries: list[Path] = field(default_factory=list)
    """The tables and the report."""
    unlabelled: dict[str, float] = field(default_factory=dict)
    """The images that came out nearly all unlabelled, each with that share."""
    deleted: list[str] = field(default_factory=list)
    """Earlier inputs that are gone, and so were taken out of the tables. Their outputs stay."""

    @property
    def sentence(self) -> str:
        counts = {
            "already done": len(self.already_done),
            "failed": len(self.failed),
            "nearly all unlabelled": len(self.unlabelled),
            "gone and no longer in the tables": len(self.deleted),
        }
        rest = "".join(f", {count:,} {what}" for what, count in counts.items() if count)
        return f"{len(self.written):,} image{'s' * (len(self.written) != 1)} written{rest}."

    @property
    def notes(self) -> list[str]:
        """A sentence for each thing that did not fail, but that the user should know of."""
        unlabelled = (
            f"{name} is {share:.0%} unlabelled: it may be unlike the examples."
            for name, share in sorted(self.unlabelled.items())
        )
        deleted = (f"{name} is gone, so the tables leave it out." for name in self.deleted)
        numbered = (
            f"Read {path.name}: the file without a number is your own, and was left as it is."
            for path in self.summaries
            if path.stem.endswith(")")
        )
        return [*unlabelled, *deleted, *numbered]
