"""A setting of the C library's allocator, for loops that make and free large arrays."""

import numpy as np


def keep_freed_memory() -> None:
    """Once glibc has freed a block this large, it keeps smaller ones for reuse.

    Otherwise it hands each back to the system, and every page of the next one costs a fault.
    """
    np.empty(30 << 20, np.uint8)
