"""What every kernel stands on: numba options, processor intrinsics and threads."""
