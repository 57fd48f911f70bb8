"""Settings of the interpreter, for the processes that are ours: commands, the workflow and jobs."""

import gc
import os


def tune_process() -> None:
    """Call it before the large libraries are imported."""
    # Kernels have their own threads. OpenBLAS's would spin beside them, and vary the last digits.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make no garbage, and at the usual rate looking for some takes a fifth of their time.
    gc.set_threshold(50_000, 50, 10)
