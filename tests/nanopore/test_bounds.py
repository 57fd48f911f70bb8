"""The readers' tests and fuzzing again, with every array access of the kernels checked."""

from tests.test_bounds import checked


def test_no_kernel_leaves_its_arrays():
    chosen = "fuzzed or times_agree or dialects or aligned or by_position or filters"
    files = "tests/nanopore/test_readers.py", "tests/nanopore/test_statistics.py"
    done = checked("-m", "pytest", "-q", "-x", "-k", chosen, *files)
    assert done.returncode == 0, done.stdout
