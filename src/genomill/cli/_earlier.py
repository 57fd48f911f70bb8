"""`check`, `dereplicate` and `ani` share results/genomes, so each keeps the others' files there."""

from collections.abc import Mapping
from typing import Any

from genomill.cli._oneline import given

_WHICH_GENOMES = ("paths", "sheet", "references", "per_sequence")


def with_earlier_checks(section: dict[str, Any], common: Mapping[str, Any]) -> dict[str, Any]:
    """Adds the checks and the report of the last run on the same genomes. The store has them."""
    from genomill.config.loading import validate_settings
    from genomill.workflow import COMMAND_LINE
    from genomill.workflow.summaries import summary_of

    config = given({"genomes": section, "results": common["results"]})
    settings = validate_settings(config, COMMAND_LINE)
    assert settings.genomes is not None
    own, earlier = settings.genomes.model_dump(mode="json"), summary_of(settings.results, "genomes")
    if not earlier or any(earlier.settings.get(key) != own[key] for key in _WHICH_GENOMES):
        return section
    checks = list(dict.fromkeys([*earlier.settings["checks"], *own["checks"]]))
    return section | {"checks": checks, "report": earlier.settings.get("report", False)}
