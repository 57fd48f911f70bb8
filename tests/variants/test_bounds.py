from tests.test_bounds import checked


def test_no_kernel_of_the_import_leaves_its_arrays():
    done = checked("-m", "pytest", "-q", "-x", "tests/variants/test_parsing.py")
    assert done.returncode == 0, done.stdout
