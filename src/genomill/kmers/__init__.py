"""numba kernels on plain arrays: k-mers, bitmaps, sketches and what sets have in common."""
