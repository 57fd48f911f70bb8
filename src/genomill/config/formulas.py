"""The syntax of a ranking formula: a weighted sum of metrics, their logarithms or their ranks."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

NAMED_RANKINGS = ("default", "tqmd", "drep")
_TERM = re.compile(
    r"\s*(?P<sign>[+-]?)\s*(?:(?P<weight>-?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,2})?)\s*\*\s*)?"
    r"(?:(?P<function>log10|rank)\s*\(\s*(?P<inner>[\w.]+)\s*\)|(?P<metric>[\w.]+))\s*"
)


class Term(NamedTuple):
    weight: float
    metric: str
    function: str = ""  # "log10" or "rank"


def metric_key(column: str) -> str:
    """What a formula calls a column: `Read depth (x)` is `read_depth_x`."""
    return re.sub(r"[\W_]+", "_", column.casefold()).strip("_").removeprefix("42_")


def as_formula(weights: Mapping[Any, Any]) -> str:
    """`{completeness: 1, contamination: -5}` as text."""
    terms = []
    for term, weight in weights.items():
        is_function = re.match(r"(log10|rank)\s*\(", str(term), re.IGNORECASE)
        terms.append(f"{weight}*{term if is_function else metric_key(str(term))}".lstrip("+"))
    return " + ".join(terms).lower()


def parse_formula(formula: str) -> list[Term]:
    terms: list[Term] = []
    text, place = formula.casefold(), 0
    while place < len(text) or not terms:
        match = _TERM.match(text, place)
        if match is None or (terms and not match["sign"]):
            raise ValueError(
                f"cannot read the formula at {text[place:][:20]!r}; write it like "
                f"`completeness - 5*contamination + 0.5*log10(n50)`, or {', '.join(NAMED_RANKINGS)}"
            )
        weight = float(match["weight"] or 1) * (-1 if match["sign"] == "-" else 1)
        name = metric_key(match["inner"] or match["metric"])
        terms.append(Term(weight, name, match["function"] or ""))
        place = match.end()
    return terms
