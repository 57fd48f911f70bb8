"""What a compute node runs: python -m genomill.workflow.node CALL RESULT LOG THREADS PATIENCE.

It is what the rule's script does, without the start of a second Snakemake around it.
"""

import os
import sys
import time

from genomill.workflow.jobfiles import run_job


def main(call: str, result: str, log: str, threads: str, patience: str) -> None:
    deadline = time.monotonic() + float(patience)
    while not os.path.exists(call) and time.monotonic() < deadline:  # NFS shows new files late
        time.sleep(0.5)
    run_job(call, result, log, int(threads))


if __name__ == "__main__":
    main(*sys.argv[1:])
