"""An example cohort for `genomill demo`."""

from pathlib import Path
from typing import Any


def write_example(folder: Path) -> dict[str, Any]:
    """Write the data under `folder`, and return the section of config.yaml that uses it."""
    from genomill.variants.simulate import Simulation

    Simulation(n_samples=400, n_variants=2000).write(folder / "cohort")
    return {
        "paths": ["cohort/cohort.vcf.gz"],
        "annotations": "cohort/samples.tsv",
        "filter_samples": "gq_mean >= 20",
        "filter_variants": "MAF >= 0.02",
        "association": {
            "height": {"covariates": ["sex", "PC1", "PC2", "PC3"]},
            "disease": {"covariates": ["age", "PC1", "PC2", "PC3"]},
        },
    }
