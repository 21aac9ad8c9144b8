"""What the terminal shows: one progress bar, and sentences in place of tracebacks."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from ..errors import InputError

if TYPE_CHECKING:
    from ..exchange import Outcome
    from ..parallel import Progress

INTERRUPTED = 130


def complain(sentence: object) -> None:
    typer.echo(str(sentence), err=True)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Show errors and warnings as their sentences alone."""
    # Its remarks on odd files bury our own sentence, which follows if one cannot be read.
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)
    # So does the traceback of its attempts to reach a scheduler that is lost.
    logging.getLogger("distributed.client").disabled = True
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: complain(message)
        try:
            yield
        except KeyboardInterrupt:
            complain("Interrupted: the same command will go on from here.")
            raise typer.Exit(INTERRUPTED) from None
        except (InputError, OSError, MemoryError) as error:
            complain(f"Error: {_sentence(error)}")
            raise typer.Exit(1) from None


def _sentence(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.strerror or error}{f' ({error.filename})' if error.filename else ''}."
    return "There is not enough memory."


@contextmanager
def working() -> Iterator[Progress]:
    """Give a command its progress function, which draws a bar if there is a terminal."""
    from rich import progress as rich
    from rich.console import Console

    console = Console(stderr=True)
    bar = rich.Progress(
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    task = bar.add_task("Starting", total=None)

    def progress(activity: str, done: int, total: int) -> None:
        bar.update(task, description=activity or None, completed=done, total=total or None)

    with plain_errors(), bar:
        yield progress


def list_failures(failed: Mapping[str, str]) -> None:
    for name, sentence in sorted(failed.items()):
        complain(f"Failed: {sentence}" if name in sentence else f"Failed: {name}: {sentence}")


def conclude(outcome: Outcome, folder: object) -> None:
    """List the failures, and exit with status 1 if there are any."""
    for note in outcome.notes:
        complain(note)
    list_failures(outcome.failed)
    typer.echo(f"{outcome.sentence} See {folder}")
    if outcome.failed:
        raise typer.Exit(1)
