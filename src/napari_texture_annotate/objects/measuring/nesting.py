"""Which objects lie in which, as spots do in nuclei."""

from __future__ import annotations

from collections.abc import Sequence

from ..pixels import Extent
from ..sifting import Nearby


def holders(inner: Sequence[Extent], outer: Sequence[Extent]) -> dict[int, int]:
    """Return by index in `inner` the index of the larger `outer` set that holds most of it.

    Sets of which no single one holds more than half are left out.
    """
    nearby, held = Nearby(outer), {}
    largest = max((each.area for each in outer), default=0)
    for small, pixels in enumerate(inner):
        shared = nearby.sharing(pixels) if pixels.area < largest else {}
        larger = (large for large in shared if outer[large].area > pixels.area)
        best = max(larger, key=shared.__getitem__, default=None)
        if best is not None and 2 * shared[best] > pixels.area:
            held[small] = best
    return held
