"""Slow twins of the counter and the distances, and a comparison in the test's own process."""

import math
from collections import Counter
from dataclasses import replace
from typing import get_args

import numpy as np

from genomill.config.metagenomes import Distance, Weighting
from genomill.io.discovery import find_files
from genomill.kmers.counting import kmers_of
from genomill.metagenomes.comparison import compare
from genomill.metagenomes.counts import read_counts
from genomill.metagenomes.samples import READ_SUFFIXES, all_samples, sheet_samples
from tests.in_process import context_in
from tests.naive import reverse_complement

EVERY_MEASURE = {"distances": list(get_args(Distance)), "weightings": list(get_args(Weighting))}


def naive_counts(reads, k):
    reads = (read.upper().replace("U", "T") for read in reads)
    windows = (read[i : i + k] for read in reads for i in range(len(read) - k + 1))
    return Counter(min(w, reverse_complement(w)) for w in windows if not w.strip("ACGT"))


def naive_distance(a, b, distance, weighting, min_count=1):
    weigh = {"boolean": lambda f: 1, "natural": float, "logarithmic": lambda f: 1 + math.log10(f)}
    x, y = (
        np.array([weigh[weighting](c[key]) if c[key] >= min_count else 0.0 for key in a | b])
        for c in (a, b)
    )
    p, q = x / x.sum(), y / y.sum()
    if distance == "cosine":
        return 1 - x @ y / np.linalg.norm(x) / np.linalg.norm(y)
    if distance == "bray-curtis":
        return abs(x - y).sum() / (x + y).sum()
    if distance == "bray-curtis-relative":
        return abs(p - q).sum() / 2
    if distance == "jaccard":
        return 1 - np.minimum(x, y).sum() / np.maximum(x, y).sum()
    return sum(v[v > 0] @ np.log2(2 * v[v > 0] / (p + q)[v > 0]) for v in (p, q)) / 2


def stored_counts(path, k):
    """A stored file as {k-mer: count}."""
    chunks = list(read_counts(path))
    if not chunks:
        return {}
    keys, counts = map(np.concatenate, zip(*chunks, strict=True))
    assert (keys[1:] > keys[:-1]).all()
    codes = kmers_of(keys, k)[:, None] >> np.arange(2 * k - 2, -1, -2, dtype=np.int64).astype("u8")
    letters = np.frombuffer(b"ACGT", np.uint8)[codes & 3]
    return dict(
        zip(letters.view(f"S{k}").ravel().astype(str).tolist(), counts.tolist(), strict=True)
    )


def as_text(codes):
    return [row.tobytes().decode() for row in np.frombuffer(b"ACGT", np.uint8)[codes]]


def write_fasta(path, reads, prefix=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    prefix = prefix or path.name
    path.write_text("".join(f">{prefix}:{i}\n{read}\n" for i, read in enumerate(reads)))
    return path


def compared(folder, paths=(), *, threads=2, jobs=None, log=None, **section):
    """The Comparison. `log` receives every job that ran."""
    folder.mkdir(exist_ok=True)
    section["paths"] = list(map(str, paths))
    context = replace(context_in(folder, metagenomes=section, jobs=jobs), cores=threads)
    settings = context.settings.metagenomes
    named = sheet_samples(settings.sheet) if settings.sheet else []
    samples = all_samples(named, find_files(settings.paths, READ_SUFFIXES))
    steps, results = compare(samples, settings, context, folder / "unfinished"), None
    try:
        while True:
            stage = steps.send(results)
            results = [job.call(threads=job.threads) for job in stage]
            if log is not None:
                log += stage
    except StopIteration as finished:
        return finished.value


def nearest(comparison):
    (distances,) = comparison.distances.values()
    rows = (distances + 2 * np.eye(len(distances))).argmin(axis=1)
    return {name: comparison.names[row] for name, row in zip(comparison.names, rows, strict=True)}
