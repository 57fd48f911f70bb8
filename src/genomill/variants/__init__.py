"""Cohort variants: import, QC, PCA, kinship and association. A notebook starts with `Cohort`."""

from typing import TYPE_CHECKING, Any

from genomill.extras import require_extra

if TYPE_CHECKING:
    from genomill.variants.cohort import Cohort

__all__ = ["Cohort"]


def require_libraries() -> None:
    require_extra("variants", "duckdb", "pandas", "pyarrow", "pysam", "threadpoolctl")


def __getattr__(name: str) -> Any:
    # On demand, since a run with nothing to do imports this package too.
    if name != "Cohort":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require_libraries()
    from genomill.variants.cohort import Cohort

    return Cohort
