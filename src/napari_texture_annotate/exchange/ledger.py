"""An output folder's record of what was written into it, from what, and by which model.

It is how a batch resumes, and how our own untouched files are told from everybody else's.
"""

from __future__ import annotations

import hashlib
import os
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from ..atomic import WriteError, move_over, new_folder, writing
from ..errors import InputError
from ..images.identity import digest
from .filenames import folded, numbered
from .receipts import LEDGER, PRIVATE, Receipt, append_receipt, read_receipts

_BLOCKS = "blocks"
_LITTER = (".DS_Store", "._", ".directory", "Thumbs.db", "desktop.ini")
"""How the names start of the files that file managers leave in any folder."""


class FolderInUseError(InputError):
    """The folder holds the outputs of another model or project, which `overwrite` would replace."""


def content_digest(path: Path) -> str:
    """Name the content of a file or a Zarr folder."""
    if path.is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    if path.is_symlink() or not path.is_dir():
        return "no output"
    entries = (each for each in sorted(path.iterdir()) if not each.name.startswith(_LITTER))
    parts = (f"{each.name}:{content_digest(each)}" for each in entries)
    return hashlib.sha256(" ".join(parts).encode(errors="replace")).hexdigest()


def _starts_with(whole: Path, part: Path) -> bool:
    if not (whole.is_file() and part.is_file()):
        return False
    with whole.open("rb") as theirs, part.open("rb") as ours:
        return all(
            theirs.read(len(block)) == block for block in iter(partial(ours.read, 2**20), b"")
        )


def _clear(folders: Iterable[Path]) -> None:
    for stale in folders:
        if stale.is_symlink():
            stale.unlink()
        shutil.rmtree(stale, ignore_errors=True)


class Workplace(NamedTuple):
    """Where the tasks of one source write, on this computer or another."""

    scratch: Path
    """For drafts, which go when the run ends."""
    source: str

    def blocks(self, version: str | None) -> Path:
        """Name a folder for one `version` of the blocks, which outlasts a kill if that is known."""
        if version is None:
            return self.scratch / self._prefix
        wanted = self._kept / f"{self._prefix}-{digest(version)}"
        self.clear(but=None if wanted.is_symlink() else wanted)
        return wanted

    def clear(self, but: Path | None = None) -> None:
        """Remove the source's blocks."""
        folders = [self.scratch / self._prefix, *self._kept.glob(f"{self._prefix}-*")]
        _clear(each for each in folders if each != but)

    @property
    def _kept(self) -> Path:
        return self.scratch.parent.parent / _BLOCKS

    @property
    def _prefix(self) -> str:
        return digest(self.source)


class Ledger:
    """Tasks write into `scratch`. Only the holder of the ledger names files and moves them in."""

    def __init__(self, folder: Path, scratch: Path, maker: str, inputs: Iterable[Path]) -> None:
        self.folder, self.scratch, self.maker = folder, scratch, maker
        self._inputs = {path.resolve() for path in inputs}
        self.receipts: dict[str, Receipt] = {}
        """The latest for each source."""
        self._written: set[tuple[str, str, str]] = set()
        self._stems: dict[str, str] = {}
        self._taken: set[str] = set()
        for receipt in read_receipts(folder):
            self._take_in(receipt)

    @classmethod
    @contextmanager
    def open(cls, folder: Path, maker: str, inputs: Iterable[Path]) -> Iterator[Ledger]:
        """Hold a folder, making it if need be, and clear away what a killed run left."""
        folder = folder.expanduser().resolve()
        private = folder / PRIVATE
        for path in private, private / "lock", private / _BLOCKS, folder / LEDGER:
            if path.is_symlink() or (path.exists() and not (path.is_file() or path.is_dir())):
                raise InputError(f"{path} is a link or a device, and no record of ours: remove it.")
        try:
            private.mkdir(parents=True, exist_ok=True)
            lock = FileLock(private / "lock").acquire(blocking=False)
        except Timeout as error:
            raise InputError(f"Another run is writing to {folder}: wait for it.") from error
        except OSError as error:
            raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
        with lock:
            _clear(private.glob("partial-*"))
            try:
                (drafts := private / "partial-drafts").mkdir(exist_ok=True)
                yield cls(folder, new_folder(drafts), maker, inputs)
            finally:
                _clear(private.glob("partial-*"))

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
                    f"{self.folder} holds the outputs of another model, of other examples or of "
                    "another version of this program: choose another folder, or overwrite them."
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

        Raises
        ------
        WriteError
            For a file that cannot be replaced, once the others are in place.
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
        self.record(receipt)
        written, errors = [], []
        for name, each in moves.items():
            try:
                written.append(move_over(each, self.folder / name))
            except WriteError as error:
                errors.append(error)
        if errors:
            raise errors[0]
        return written

    def record(self, receipt: Receipt) -> None:
        """Make this the latest receipt of its source. Without a stem, that is named anew."""
        with writing(self.folder / LEDGER):
            append_receipt(self.folder, receipt)
        self._take_in(receipt)

    def withdraw(self, source: str) -> None:
        """Take a source's rows out of the tables for good. Its files stay ours."""
        if (receipt := self.receipts.get(source)) and (receipt.version or receipt.tables):
            self.record(replace(receipt, version=None, tables={}))

    def remove(self, source: str) -> None:
        """Remove a source's files, but for any that somebody has changed."""
        if receipt := self.receipts.get(source):
            for name in self._untouched(receipt):
                self._discard(name)

    def _take_in(self, receipt: Receipt) -> None:
        for source in receipt.formerly, receipt.source:
            self.receipts.pop(source, None)
            self._taken.discard(folded(self._stems.pop(source, "")))
        self.receipts[receipt.source] = replace(receipt, formerly="")
        self._written |= {(receipt.source, *file) for file in receipt.files.items()}
        if receipt.stem:
            self._stems[receipt.source] = receipt.stem
            self._taken.add(folded(receipt.stem))

    def _succeed(self, old: Receipt, new: Receipt) -> Receipt:
        """Take over the other files of an earlier run if they still hold, or else remove them."""
        kept = self._untouched(old)
        if new.version and (old.maker, old.version) == (new.maker, new.version):
            kinds = sorted({*new.kinds, *(old.kinds if kept == old.files else ())})
            return replace(new, kinds=kinds, files=kept | new.files)
        for name in kept.keys() - new.files.keys():
            self._discard(name)
        return new

    def _discard(self, name: str) -> None:
        # In one step, even for a Zarr folder. The scratch folder is removed at the end.
        with writing(self.folder / name):
            (self.folder / name).replace(new_folder(self.scratch) / name)

    def _name(self, source: str, wish: str) -> None:
        stem = next(each for each in numbered(wish) if folded(each) not in self._taken)
        self._stems[source] = stem
        self._taken.add(folded(stem))

    def _untouched(self, receipt: Receipt) -> dict[str, str]:
        untouched = {}
        for name, content in receipt.files.items():
            with suppress(WriteError):  # It is held open, and fails if it is to be replaced.
                if self._digest(name) == content:
                    untouched[name] = content
        return untouched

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
        with writing(path):
            return content_digest(path) if path.exists() and path not in self._inputs else None
