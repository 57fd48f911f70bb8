"""Which representatives differ from those of the previous run."""

from collections.abc import Sequence
from typing import NamedTuple

from genomill.catalog.records import Membership


class Change(NamedTuple):
    genome: str
    change: str
    detail: str


def changed_representatives(
    before: Sequence[Membership], now: Sequence[Membership]
) -> list[Change]:
    """Compare two lists of memberships."""
    old, new = ({row.genome: row for row in rows} for rows in (before, now))
    was, stands = ({row.representative for row in rows} for rows in (before, now))
    changes = []
    for name in sorted(stands - was):
        detail = f"was a member of {old[name].representative}" if name in old else "a new genome"
        changes.append(Change(name, "added", detail))
    for name in sorted(was - stands):
        detail = f"now a member of {new[name].representative}" if name in new else "not in the run"
        changes.append(Change(name, "dropped", detail))
    updated = (name for name in was & stands if old[name].checksum != new[name].checksum)
    return changes + [
        Change(name, "updated", "its sequence has changed") for name in sorted(updated)
    ]
