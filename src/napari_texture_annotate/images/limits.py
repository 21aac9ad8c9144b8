"""How large an image may be. Past these, it is refused before any pixel is read."""

MAX_CHANNELS = 256
MAX_PLANES = 1_000_000
MAX_SIDE = 2**21
MAX_WHOLE_PLANE = 400_000_000
"""Pixels in a plane that cannot be read window by window, such as a PNG's."""
MAX_WHOLE_ARRAY = 2**32
"""Elements that one index into a lazy array may ask for."""
MAX_STORED_LAZY = 2**28
"""Bytes of a lazy array without a file that a project computes and stores."""
