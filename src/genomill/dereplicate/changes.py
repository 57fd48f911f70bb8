"""Which representatives differ from those of the previous run."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class Change(NamedTuple):
    genome: str
    change: str
    detail: str


def changed_representatives(
    before: Sequence[Mapping[str, Any]], now: Sequence[Mapping[str, Any]]
) -> list[Change]:
    """Compare two lists of memberships."""
    old, new = ({row["genome"]: row for row in rows} for rows in (before, now))
    was, stands = ({row["representative"] for row in rows} for rows in (before, now))
    changes = []
    for name in sorted(stands - was):
        detail = f"was a member of {old[name]['representative']}" if name in old else "a new genome"
        changes.append(Change(name, "added", detail))
    for name in sorted(was - stands):
        detail = (
            f"now a member of {new[name]['representative']}" if name in new else "not in the run"
        )
        changes.append(Change(name, "dropped", detail))
    for name in sorted(was & stands):
        if old[name]["checksum"] != new[name]["checksum"]:
            changes.append(Change(name, "updated", "its sequence has changed"))
    return changes
