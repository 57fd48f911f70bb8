"""Write many rows at once, and turn named values into rows."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import sqlalchemy as sa

from genomill.compute.arrays import Array

Row = tuple[Any, ...]


def insert(
    connection: sa.Connection,
    table: sa.Table,
    rows: Sequence[Row],
    replace: bool = False,
    columns: Sequence[str] = (),
) -> None:
    """Each row has a value for these `columns`, or else for all.

    With `replace`, it replaces the whole row of its key.
    """
    if not rows:
        return
    # Written out: for MySQL 8.0.20 and later SQLAlchemy would write `VALUES (...) AS new`, which
    # mysqlclient sends row by row.
    is_sqlite = connection.dialect.name == "sqlite"
    names = [f"`{name}`" for name in columns or table.columns.keys()]
    marks = ", ".join(["?" if is_sqlite else "%s"] * len(names))
    verb = "REPLACE" if replace and is_sqlite else "INSERT"
    statement = f"{verb} INTO {table.name} ({', '.join(names)}) VALUES ({marks})"
    if replace and not is_sqlite:
        updates = (f"`{name}` = VALUES(`{name}`)" for name in table.columns.keys()[1:])
        statement += f" ON DUPLICATE KEY UPDATE {', '.join(updates)}"
    connection.exec_driver_sql(statement, list(rows))


def cells(values: Mapping[str, Any], columns: Iterable[str]) -> list[Any]:
    """The values of these columns. MySQL has neither NaN nor infinity."""
    return [None if value is None else _plain(value) for value in map(values.get, columns)]


def finite_or_none(values: Array) -> list[Any]:
    """The same for a whole column."""
    return list(np.where(np.isfinite(values), values.astype(object), np.array(None)).tolist())


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    # SQLite would keep the bytes of one of NumPy's numbers.
    return value if isinstance(value, int | str) else _plain(value.item())


def named_rows(owner: Row, values: Iterable[tuple[str, Any]]) -> Iterator[Row]:
    """Rows of a table of named values: each as text, and as a number if it is one."""
    for place, (name, value) in enumerate(values):
        number = None
        with suppress(TypeError, ValueError, OverflowError):
            if (
                not isinstance(value, bool)
                and "_" not in str(value)
                and math.isfinite(float(value))
            ):
                number = float(value)
        is_missing = value is None or value != value
        text = None if is_missing else value if isinstance(value, str) else json.dumps(value)
        yield (*owner, place, name, number, text)


def value_in(row: sa.Row[Any]) -> Any:
    """A metric from a table of named values."""
    if row.number is None:
        return row.text
    return int(row.text) if row.text.isdecimal() else row.number
