"""Names for the arrays that pass between modules."""

from typing import Any

from numpy.typing import NDArray

# OpenCV's stubs give no element types, so these say what an array is for and no more.
type Image = NDArray[Any]  # (height, width, 3) uint8, BGR
type Mask = NDArray[Any]  # (height, width) uint8, 0 or 1
type Floats = NDArray[Any]
