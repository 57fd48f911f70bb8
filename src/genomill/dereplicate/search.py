"""Find a threshold that leaves a wanted number of representatives."""

from collections.abc import Callable

from genomill.dereplicate.rounds import Clustering
from genomill.errors import GenomillError
from genomill.steps.jobs import Steps

_STEPS_IN_ONE = 1_000_000  # a threshold has 6 decimals, so the reported one repeats the result


def search_threshold(
    cluster: Callable[[float], Steps[Clustering]], wanted: int, largest: float
) -> Steps[Clustering]:
    """Bisect, in at most 21 trials, for the most representatives that are not above `wanted`."""
    too_fine, coarse_enough = 0, round(largest * _STEPS_IN_ONE)
    best: Clustering | None = None
    while coarse_enough - too_fine > 1:
        middle = (too_fine + coarse_enough) // 2
        trial = yield from cluster(middle / _STEPS_IN_ONE)
        left = len(trial.representatives)
        if left > wanted:
            too_fine = middle
            if best is None:
                best = yield from _coarsest(cluster, wanted, largest)
            continue
        coarse_enough = middle
        # A greedy pass can leave more at a larger threshold, so the last trial need not be best.
        if best is None or left >= len(best.representatives):
            best = trial
        if left == min(wanted, len(trial.owners)):
            break
    assert best is not None
    return best


def _coarsest(
    cluster: Callable[[float], Steps[Clustering]], wanted: int, largest: float
) -> Steps[Clustering]:
    trial = yield from cluster(largest)
    if len(trial.representatives) > wanted:
        raise GenomillError(
            f"no threshold leaves at most {wanted:,} representatives: the largest that this "
            f"distance allows, {largest:g}, leaves {len(trial.representatives):,}. "
            "Ask for more, or use a distance that reaches further"
        )
    return trial
