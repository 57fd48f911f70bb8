"""Pin what is installed here, in envs/genomill.yaml: .venv/bin/python envs/pin.py

That file is the one list of versions, for the conda environment and for the container. Run this
after a change to the dependencies in pyproject.toml, once `make test` has installed them.
"""

import re
import tomllib
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ENVIRONMENT = Path(__file__).with_name("genomill.yaml")
PIP_SECTION = "  - pip:\n"


def direct_requirements() -> list[Requirement]:
    """Those of the package and of its extra `all`."""
    project = tomllib.loads((ENVIRONMENT.parents[1] / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    (everything,) = map(Requirement, extras["all"])
    lines = project["dependencies"] + [line for name in everything.extras for line in extras[name]]
    return [Requirement(line) for line in lines]


def installed_versions(requirements: list[Requirement]) -> dict[str, str]:
    """Of these and of all that they need."""
    versions: dict[str, str] = {}
    waiting, seen = [(requirement, "") for requirement in requirements], set()
    while waiting:
        requirement, extra = waiting.pop()
        if requirement.marker and not requirement.marker.evaluate({"extra": extra}):
            continue
        name, installed = canonicalize_name(requirement.name), distribution(requirement.name)
        versions[name] = installed.version
        for wanted in {"", *requirement.extras} - {extra for of, extra in seen if of == name}:
            seen.add((name, wanted))
            waiting += [(Requirement(line), wanted) for line in installed.requires or ()]
    return versions


def pinned_versions() -> dict[str, str]:
    return dict(re.findall(r"^ *- ([\w-]+)==(\S+)$", ENVIRONMENT.read_text(), re.MULTILINE))


if __name__ == "__main__":
    head = ENVIRONMENT.read_text().partition(PIP_SECTION)[0]
    pins = sorted(installed_versions(direct_requirements()).items())
    lines = "".join(f"      - {name}=={version}\n" for name, version in pins)
    ENVIRONMENT.write_text(head + PIP_SECTION + lines)
