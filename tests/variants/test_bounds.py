from tests.test_bounds import checked


def test_no_kernel_that_reads_or_writes_text_leaves_its_arrays():
    done = checked(
        "-m", "pytest", "-q", "-x", *(f"tests/variants/test_{n}.py" for n in ("parsing", "tables"))
    )
    assert done.returncode == 0, done.stdout
