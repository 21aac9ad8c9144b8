"""What is known of stored pixels without reading them, and the meaning of their axes."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..errors import InputError

Shape = tuple[int, ...]
Index = tuple[slice, ...]
"""One slice for each axis, with explicit starts and stops."""

PLANE_AXES = "TZ"
CHANNEL_AXES = "CS"
UNUSED = "."


@dataclass(frozen=True)
class Header:
    shapes: tuple[Shape, ...]
    """As stored, for each level of the pyramid, the finest first."""
    axes: str
    """T, Z, C, Y, X, S for a pixel's colour samples, and "." for an unused axis of length one."""
    dtype: str
    lazy: bool = False
    """Whether a window can be read without its whole plane."""
    rgb: bool = False
    alpha: bool = False
    """Whether the last sample along S is opacity."""
    pixel_size: tuple[float, float] | None = None
    """(y, x) in micrometres."""
    z_spacing: float | None = None
    channel_names: tuple[str, ...] = ()
    duration: float | None = None
    """In seconds, if this is the spectrogram of a sound."""
    position: int = 0
    """Which of its file's `positions` this is. Each is an image of its own."""
    positions: int = 1
    companions: int = 0
    """How many other files hold some of its planes."""
    group: str | None = None
    """What the file says that this image belongs to, such as a plate's well."""
    time_step: float | None = None
    """In seconds."""
    translation: tuple[float, float, float, float] | None = None
    """Where the first pixel lies: (t, z, y, x), in seconds and micrometres."""
    orientation: int = 1
    """The EXIF number of the turn by which the file's planes come to have these `shapes`."""
    no_data: float | None = None
    """A pixel with this value in every channel is outside the image."""
    data_bar: int = 0
    """How many rows at the bottom show the instrument's settings, and are outside the image."""
    alpha_guessed: bool = False
    """Whether only the shape speaks for `alpha`, so that the axes may call it a channel."""
    converted_to: str | None = None
    """The type that values are read as, after multiplying by `gain`, to match other images."""
    gain: float = 1.0
    greyed: bool = False
    """Whether each colour is read as the luminance, to match grey images."""
    z_aspect: float | None = None
    """How many pixel widths apart the planes lie, where that is known without any unit."""

    def length(self, axis: str, level: int = 0) -> int:
        return self.shapes[level][self.axes.index(axis)] if axis in self.axes else 1

    @property
    def channels(self) -> int:
        return self.length("C") * (self.length("S") - self.alpha)

    def with_axes(self, axes: str, name: str) -> Header:
        """Give the axes another meaning. Those of length one need not be named."""
        shape, wanted = self.shapes[0], str(axes).upper()
        if len(set(wanted)) != len(wanted) or not set("YX") <= set(wanted) <= set("TZCYXS"):
            raise InputError(
                f"Axes are written like 'ZCYX', with Y, X and any of T, Z, C and S, not {axes!r}."
            )
        used = [at for at, axis in enumerate(self.axes) if axis != UNUSED]
        long = [at for at, length in enumerate(shape) if length > 1]
        for places in used, long, range(len(shape)):
            if len(places) == len(wanted):
                letters = dict(zip(places, wanted, strict=True))
                return self._renamed("".join(letters.get(at, UNUSED) for at in range(len(shape))))
        raise InputError(
            f"Image {name!r} has shape {tuple(shape[at] for at in used)}, read as "
            f"{self.axes.replace(UNUSED, '')}, which does not fit the axes {wanted}."
        )

    def _renamed(self, axes: str) -> Header:
        new = replace(self, axes=axes)
        if self.alpha_guessed and axes[self.axes.index("S")] != "S":
            new = replace(new, alpha_guessed=False)
        elif _places(axes, CHANNEL_AXES) == _places(self.axes, CHANNEL_AXES):
            return replace(new, axes=self._keeping_channels(axes))
        return replace(new, channel_names=()).with_plain_colours()

    def _keeping_channels(self, axes: str) -> str:
        # Calling a file's samples C does not make a channel of its alpha.
        pairs = zip(self.axes, axes, strict=True)
        return "".join(old if new in CHANNEL_AXES else new for old, new in pairs)

    def with_plain_colours(self) -> Header:
        """Tell colour from the shape alone, for pixels that come without metadata."""
        samples = self.length("S")
        rgb = samples in (3, 4) or (self.axes.endswith("C") and self.length("C") == 3)
        return replace(self, rgb=rgb, alpha=samples == 4, alpha_guessed=samples == 4)


def _places(axes: str, letters: str) -> list[int]:
    return [at for at, axis in enumerate(axes) if axis in letters]


def guess_axes(shape: Shape) -> str:
    """Name the axes of a bare array: a short last axis holds channels, and leading ones planes."""
    if len(shape) < 2:
        raise InputError(f"An image needs at least two axes, but this has shape {shape}.")
    short_last = len(shape) > 2 and shape[-1] <= max(4, min(shape[-3:-1]) // 4)
    tail = "YXC" if short_last else "YX"
    leading = shape[: -len(tail)]
    kept = range(len(leading))
    places = kept if len(leading) <= 3 - short_last else [at for at in kept if leading[at] > 1]
    if len(places) > 3 - short_last:
        raise InputError(f"An image has at most the axes TCZYX, but this has shape {shape}.")
    letters = dict(zip(places, ("", "Z", "TZ", "TCZ")[len(places)], strict=True))
    return "".join(letters.get(at, UNUSED) for at in kept) + tail


def tidy_axes(letters: str, shape: Shape) -> str:
    """Drop a file's axes of length one, and count those of other kinds as planes."""
    axes = [
        letter if length > 1 or letter in "YX" else UNUSED
        for letter, length in zip(letters, shape, strict=True)
    ]
    for at in reversed(range(len(axes))):
        if axes[at] != UNUSED and (axes[at] not in "TZCYXS" or axes[at] in axes[at + 1 :]):
            free = [letter for letter in "ZT" if letter not in axes]
            if not free:
                raise InputError(f"its axes {letters} are more than T, Z, C, Y and X")
            axes[at] = free[0]
    return "".join(axes)
