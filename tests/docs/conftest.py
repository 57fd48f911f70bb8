from contextlib import closing

import pytest

from tests.docs.inputs import ncbi_mirror, write_inputs


@pytest.fixture(scope="session")
def mirror():
    with closing(ncbi_mirror()) as server:
        yield server


@pytest.fixture(scope="session")
def inputs(tmp_path_factory, mirror):
    write_inputs(folder := tmp_path_factory.mktemp("inputs"), mirror)
    return folder
