import pytest

from tests.caps import capped_python, refused


def test_too_much_memory_fails():
    with pytest.raises(AssertionError, match="MB; the cap is 60"):
        capped_python("import time; held = b'x' * 100_000_000; time.sleep(60)", mb=60)


def test_too_much_time_in_a_descendant_fails():
    spin = "import subprocess, sys; subprocess.run([sys.executable, '-c', 'while True: pass'])"
    with pytest.raises(AssertionError, match="CPU seconds"):
        capped_python(spin, seconds=0.3)


def test_a_refusal_gives_its_message(project):
    assert "absent.fna" in refused(project, "ani", "absent.fna", "other.fna")
    source = "from genomill.errors import GenomillError as E; raise E('a.tsv is empty')"
    assert "is empty" in capped_python(source, status=1)
