"""Describing a saved project's images ahead of time, on threads or on a cluster."""

from __future__ import annotations

import threading
from functools import partial
from os import PathLike
from pathlib import Path

from cachetools import LRUCache, cached

from ..errors import InputError
from ..images.identity import Stamp, stamp_of
from ..parallel import Progress, silent
from ..project.project import Project
from .scheduling import run_tasks


def index_project(
    path: str | PathLike, *, scheduler: str | None = None, progress: Progress = silent
) -> int:
    """Fill the cache with the features of a project's images, and return how many there are.

    A cluster's workers must see the same files and the same cache folder.
    """
    path = Path(path).expanduser().resolve()
    project = Project.open(path)
    project.index(progress, images=[])  # What all images share is fitted once, here.
    names, errors = list(project.images), []
    shared = (path, stamp_of(path)) if scheduler else project

    def deliver(_: int, error: Exception | None) -> None:
        if error:
            errors.append(error)

    tasks = [partial(_index, shared, name) for name in names]
    run_tasks(tasks, deliver, "Indexing images", progress, scheduler)
    if errors:
        raise InputError(f"{len(errors):,} of {len(names):,} images failed. {errors[0]}")
    return len(names)


def _index(project: Project | tuple[Path, Stamp], name: str, progress: Progress) -> None:
    (project if isinstance(project, Project) else _opened(*project)).index(progress, images=[name])


@cached(LRUCache(1), condition=threading.Condition())
def _opened(path: Path, stamp: Stamp) -> Project:
    """A worker opens each save of the project once."""
    return Project.open(path)
