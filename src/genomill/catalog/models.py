"""The catalogue's tables. A change here needs a migration."""

import json
from datetime import datetime
from typing import Any, ClassVar

from sqlalchemy import BigInteger, Dialect, Double, ForeignKey, String, Text, TypeDecorator
from sqlalchemy.dialects.mysql import LONGTEXT
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

# MySQL cannot index long text and ignores its case, so paths and names are keyed by a digest.
Digest = String(32)


class JsonText(TypeDecorator[Any]):
    """JSON kept as text. MySQL's own JSON type would reorder keys, which become table columns."""

    impl = Text().with_variant(LONGTEXT(), "mysql", "mariadb")
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str:
        return json.dumps(value)

    def process_result_value(self, value: Any, dialect: Dialect) -> Any:
        return json.loads(value)


class Base(DeclarativeBase):
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        str: Text,
        float: Double,
        dict[str, Any]: JsonText,
    }


class File(Base):
    """The checksum that a file had at this size and time, so that it need not be read again."""

    __tablename__ = "files"
    key: Mapped[str] = mapped_column(Digest, primary_key=True)  # of the kind and the path
    kind: Mapped[str] = mapped_column(String(16))
    path: Mapped[str]
    size: Mapped[int] = mapped_column(BigInteger)
    mtime_ns: Mapped[int] = mapped_column(BigInteger)
    checksum: Mapped[str] = mapped_column(Digest)


class Genome(Base):
    """A genome file as it was last prepared."""

    __tablename__ = "genomes"
    key: Mapped[str] = mapped_column(Digest, primary_key=True)  # of the path
    name: Mapped[str]
    path: Mapped[str]
    checksum: Mapped[str] = mapped_column(Digest)
    metrics: Mapped[dict[str, Any]]
    annotations: Mapped[dict[str, Any]]  # the sheet's other columns


class Run(Base):
    """One finished run of a pipeline."""

    __tablename__ = "runs"
    id: Mapped[int] = mapped_column(primary_key=True)
    pipeline: Mapped[str] = mapped_column(String(32))
    name: Mapped[str]
    results: Mapped[str]
    series: Mapped[str] = mapped_column(Digest)  # of the three above
    key: Mapped[str] = mapped_column(Digest)  # of the inputs and settings
    version: Mapped[str] = mapped_column(String(32))
    finished: Mapped[datetime]  # UTC
    settings: Mapped[dict[str, Any]]
    summary: Mapped[dict[str, Any]]


class Membership(Base):
    """A genome's cluster in a dereplication run."""

    __tablename__ = "memberships"
    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id"), primary_key=True)
    rank: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    genome: Mapped[str]
    checksum: Mapped[str] = mapped_column(Digest)
    representative: Mapped[str]
    distance: Mapped[float | None]


class Sample(Base):
    """A sample's metrics in a run."""

    __tablename__ = "samples"
    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    name: Mapped[str]
    metrics: Mapped[dict[str, Any]]
