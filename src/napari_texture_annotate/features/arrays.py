"""Names for the kinds of array that features come in."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

Vectors = dict[str, Floats]
"""By model: (places, features), as the model gave them."""
