"""An output folder's record of what was written into it, from what, and by which model.

It is how a batch resumes, and how our own untouched files are told from everybody else's.
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from filelock import FileLock, Timeout

from ..atomic import move_over
from ..errors import InputError
from .filenames import folded, numbered
from .tables import Row

PRIVATE = ".texture-annotate"
_LEDGER = Path(PRIVATE, "ledger.jsonl")


class FolderInUseError(InputError):
    """The folder holds the outputs of another model or project, which `overwrite` would replace."""


@dataclass(frozen=True)
class Receipt:
    source: str
    """The input: a path from the folder, or the name of an image that has no file."""
    maker: str
    """A digest of the model or project."""
    version: str | None = None
    """A digest of the input, as it was read. None if that cannot be told."""
    kinds: list[str] = field(default_factory=list)
    tables: dict[str, list[Row]] = field(default_factory=dict)
    """Its rows of each of the folder's tables."""
    stem: str = ""
    files: dict[str, str] = field(default_factory=dict)
    """Each file's name, and a digest of its content."""


def _read(folder: Path) -> list[Receipt]:
    if not (folder / _LEDGER).is_file():
        return []
    receipts = []
    for line in (folder / _LEDGER).read_bytes().splitlines():
        try:
            receipts.append(Receipt(**json.loads(line)))
        except (ValueError, TypeError):
            continue  # A kill cut this line short, before its files were put in place.
    return receipts


def without_outputs(paths: Iterable[Path]) -> list[Path]:
    """Leave out the files that an earlier export or batch wrote, into any folder."""
    written = cache(lambda folder: {name for each in _read(folder) for name in each.files})
    return [path for path in paths if path.name not in written(path.parent)]


def content_digest(path: Path) -> str:
    """Name the content of a file or a Zarr folder."""
    if path.is_dir():
        parts = (f"{each.name}:{content_digest(each)}" for each in sorted(path.iterdir()))
        return hashlib.sha256(" ".join(parts).encode(errors="replace")).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _starts_with(whole: Path, part: Path) -> bool:
    if not (whole.is_file() and part.is_file()):
        return False
    with whole.open("rb") as theirs, part.open("rb") as ours:
        return all(
            theirs.read(len(block)) == block for block in iter(partial(ours.read, 2**20), b"")
        )


class Ledger:
    """Tasks write into `scratch`. Only the holder of the ledger names files and moves them in."""

    def __init__(self, folder: Path, scratch: Path, maker: str, inputs: Iterable[Path]) -> None:
        self.folder, self.scratch, self.maker = folder, scratch, maker
        self._inputs = {path.resolve() for path in inputs}
        history = _read(folder)
        self.receipts = {each.source: each for each in history}
        """The latest for each source."""
        self._written = {(each.source, *file) for each in history for file in each.files.items()}
        self._stems = {each.source: each.stem for each in history}
        self._taken = {folded(stem) for stem in self._stems.values()}

    @classmethod
    @contextmanager
    def open(cls, folder: Path, maker: str, inputs: Iterable[Path]) -> Iterator[Ledger]:
        """Hold a folder, making it if need be, and clear away what a killed run left."""
        folder = folder.expanduser().resolve()
        private = folder / PRIVATE
        try:
            private.mkdir(parents=True, exist_ok=True)
            lock = FileLock(private / "lock").acquire(blocking=False)
        except Timeout as error:
            raise InputError(f"Another run is writing to {folder}: wait for it.") from error
        except OSError as error:
            raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
        with lock:
            for stale in private.glob("partial-*"):
                shutil.rmtree(stale, ignore_errors=True)
            with TemporaryDirectory("", "partial-", private, ignore_cleanup_errors=True) as scratch:
                yield cls(folder, Path(scratch), maker, inputs)

    def source_of(self, path: Path, position: int | None) -> str:
        """Name an input, in a way that holds when it moves together with the folder."""
        path = path.resolve()
        near = path.anchor == self.folder.anchor
        file = Path(os.path.relpath(path, self.folder) if near else path).as_posix()
        return file if position is None else f"{file}/{position}"

    def check_maker(self, sources: Iterable[str]) -> None:
        """Refuse to replace what another model or project made of these sources."""
        for receipt in filter(None, map(self.receipts.get, sources)):
            if receipt.maker != self.maker and self._untouched(receipt):
                raise FolderInUseError(
                    f"{self.folder} holds the outputs of another model, or of other examples: "
                    "choose another folder, or overwrite them."
                )

    def name_sources(self, wishes: Mapping[str, tuple[str, str]]) -> None:
        """Give each new source a stem: its first wish, or its second if the first is shared."""
        wanted = Counter(folded(first) for first, _ in wishes.values())
        for source, (first, second) in wishes.items():
            if source not in self._stems:
                shared = wanted[folded(first)] > 1 or folded(first) in self._taken
                self._name(source, second if shared else first)

    def finished(self, source: str, kinds: frozenset[str]) -> Receipt | None:
        """Return the receipt of a source whose files are ours, complete and untouched."""
        receipt = self.receipts.get(source)
        if not receipt or receipt.maker != self.maker or not kinds <= set(receipt.kinds):
            return None
        return receipt if self._untouched(receipt) == receipt.files else None

    def publish(self, receipt: Receipt, draft: Path) -> list[Path]:
        """Move in the files of a `draft` folder, each named by the stem and its own name.

        They replace only this source's earlier files, and only if nobody has changed those.
        """
        source, drafts = receipt.source, sorted(draft.iterdir())
        wish = self._stems[source]
        while not all(self._may_write(source, each) for each in drafts):
            self._name(source, wish)
        moves = {f"{self._stems[source]}.{each.name}": each for each in drafts}
        files = {name: content_digest(each) for name, each in moves.items()}
        receipt = replace(receipt, stem=self._stems[source], files=files)
        if old := self.receipts.get(source):
            receipt = self._succeed(old, receipt)
        # The receipt goes first, so that no kill can leave a file of ours unaccounted for.
        with (self.folder / _LEDGER).open("a", encoding="ascii") as ledger:
            ledger.write("\n" + json.dumps(vars(receipt), default=np.generic.item))
        self.receipts[source] = receipt
        self._written |= {(source, *file) for file in files.items()}
        return [move_over(each, self.folder / name) for name, each in moves.items()]

    def _succeed(self, old: Receipt, new: Receipt) -> Receipt:
        """Take over the other files of an earlier run if they still hold, or else remove them."""
        kept = self._untouched(old)
        if new.version and (old.maker, old.version) == (new.maker, new.version):
            kinds = sorted({*new.kinds, *(old.kinds if kept == old.files else ())})
            return replace(new, kinds=kinds, files=kept | new.files)
        for name in kept.keys() - new.files.keys():
            # The scratch folder is removed at the end.
            (self.folder / name).replace(self.scratch / name)
        return new

    def _name(self, source: str, wish: str) -> None:
        stem = next(each for each in numbered(wish) if folded(each) not in self._taken)
        self._stems[source] = stem
        self._taken.add(folded(stem))

    def _untouched(self, receipt: Receipt) -> dict[str, str]:
        return {name: d for name, d in receipt.files.items() if self._digest(name) == d}

    def _may_write(self, source: str, draft: Path) -> bool:
        name = f"{self._stems[source]}.{draft.name}"
        if not os.path.lexists(self.folder / name):
            return True
        content = self._digest(name)
        if (source, name, content) in self._written:
            return True
        # Nor is anything lost with a copy of this very output, even one that was cut short.
        return content is not None and _starts_with(draft, self.folder / name)

    def _digest(self, name: str) -> str | None:
        """Return the digest of a file that could be ours to replace."""
        path = self.folder / name
        ours = path.parent == self.folder and path.exists() and path not in self._inputs
        return content_digest(path) if ours else None
