"""The error that users are meant to read."""

from collections.abc import Iterable
from itertools import islice


class InputError(ValueError):
    """Bad input. The message is one sentence that names the cause, and nothing has changed."""


class ImageWarning(UserWarning):
    """Some of a project's images are missing or changed, or could not be stored."""


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """Return the error for a name that is not among the `known` ones."""
    names = [repr(each) for each in islice(known, 9)]
    listing = ", ".join(names[:8]) + (", ..." if len(names) > 8 else "")
    choices = f"choose from {listing}" if names else "there are none yet"
    return InputError(f"There is no {kind} named {name!r}: {choices}.")
