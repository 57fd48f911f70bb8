"""A cached kernel loads in a new process, which has not prepared numba for compiling."""

import os
import subprocess
import sys

# It allocates, reshapes, raises and calls the C library, as the pipelines' kernels do.
PROGRAM = """
import math
import numpy as np
from genomill.compute.jit import kernel

@kernel
def logs(values):
    if values.min() <= 0:
        raise ValueError("not positive")
    found = np.zeros(len(values))
    for place, value in enumerate(values):
        found[place] = math.log(value) + value ** (value - 1) + math.frexp(value)[1]
    return found.reshape(-1, 1)

print(logs(np.ones(2)).tolist())
try:
    logs(np.zeros(2))
except ValueError as error:
    print(error)
print("loaded", logs.stats.cache_hits.total(), "prepared", bool(logs.targetctx._registries))
"""


def test_a_kernel_loads_without_the_compiler(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    for ending in ("loaded 0 prepared True", "loaded 1 prepared False"):
        command = [sys.executable, tmp_path / "program.py"]
        printed = subprocess.check_output(command, env=environment, text=True)
        assert printed.splitlines() == ["[[2.0], [2.0]]", "not positive", ending]
