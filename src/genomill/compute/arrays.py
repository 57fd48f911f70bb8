"""Type names for plain arrays. Importing this does not load numba."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Casts for kernels, where uint64 mixed with int64 would silently become float64.
u8: Callable[[Any], Any] = np.uint8
u32: Callable[[Any], Any] = np.uint32
u64: Callable[[Any], Any] = np.uint64
i64: Callable[[Any], Any] = np.int64
# A constant passed to another kernel without a cast would compile it again for that value.
flag: Callable[[Any], Any] = np.bool_
