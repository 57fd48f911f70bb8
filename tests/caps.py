"""Run a command or some Python in a child process, under caps on memory and CPU time.

    assert "longer than" in refused(project, "nanopore", "endless.fastq.gz", mb=400)
    printed = capped_python("from genomill.io import x; print(x.read('big'))", folder, seconds=5)

Both caps count the child and its descendants, Python's start and any compiling. Memory is what
is resident: a limit on address space would count what threads and allocators merely reserve.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil

from tests.support import BIN

MB = 600
CPU_SECONDS = 20
WALL_SECONDS = 300  # only a hang reaches this, however busy the machine
AS_A_COMMAND = """
import sys
from genomill.errors import GenomillError
try:
    exec(sys.argv[1], {})
except GenomillError as error:
    sys.exit(str(error))
"""


def capped(*command, mb=MB, seconds=CPU_SECONDS, **options):
    """The exit status and all that was printed. Passing a cap kills it and fails the test."""
    with tempfile.TemporaryFile() as output:
        child = psutil.Popen(
            list(map(str, command)), stdout=output, stderr=subprocess.STDOUT, **options
        )
        try:
            _watch(child, mb, seconds)
        finally:
            for process in _family(child):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            child.wait()
        output.seek(0)
        return child.returncode, output.read().decode(errors="replace")


def capped_genomill(project, *arguments, status=0, **caps):
    """What a command printed in a `Project`. `status=None` takes any failure."""
    command = [BIN / "genomill", *arguments]
    return _ended(capped(*command, cwd=project.folder, env=project.environment, **caps), status)


def refused(project, *arguments, **caps):
    """The message with which a command refuses its input."""
    return capped_genomill(project, *arguments, status=None, **caps)


def capped_python(source, folder=None, *, status=0, **caps):
    """What `source` printed. An error of genomill's own prints its message, with status 1."""
    return _ended(capped(sys.executable, "-c", AS_A_COMMAND, source, cwd=folder, **caps), status)


def _ended(result, status):
    code, output = result
    assert code > 0 if status is None else code == status, f"status {code}: {output}"
    assert "Traceback" not in output, output
    assert "fault in genomill" not in output, output
    return output


def _family(child):
    with suppress(psutil.NoSuchProcess):
        return [child, *child.children(recursive=True)]
    return []


def _watch(child, mb, seconds):
    deadline = time.monotonic() + WALL_SECONDS
    while child.poll() is None:
        resident = spent = 0
        for process in _family(child):
            with suppress(psutil.NoSuchProcess):
                resident += process.memory_info().rss
                spent += sum(process.cpu_times()[:4])
        assert resident <= mb * 1e6, f"used {resident / 1e6:.0f} MB; the cap is {mb}"
        assert spent <= seconds, f"used {spent:.1f} CPU seconds; the cap is {seconds}"
        assert time.monotonic() < deadline, f"still running after {WALL_SECONDS} s"
        time.sleep(0.02)
