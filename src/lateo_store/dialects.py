"""The little SQL that differs between SQLite and PostgreSQL."""

from typing import Any

from sqlalchemy import ARRAY, JSON, ColumnElement, Double, Insert, Table, Text, bindparam, insert
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement


class Now(FunctionElement[float]):
    """The database's clock, which all machines share, in seconds since the epoch."""

    type = Double()
    inherit_cache = True


@compiles(Now, "postgresql")
def _postgresql_now(*_: Any, **__: Any) -> str:
    return "date_part('epoch', statement_timestamp())"


@compiles(Now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "epoch_now()"


NOW = Now()


class _Among(FunctionElement[bool]):
    inherit_cache = True


@compiles(_Among, "postgresql")
def _postgresql_among(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    return "{} = ANY({})".format(*(compiler.process(each, **options) for each in element.clauses))


@compiles(_Among, "sqlite")
def _sqlite_among(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    parts = (compiler.process(each, **options) for each in element.clauses)
    return "{} IN (SELECT value FROM json_each({}))".format(*parts)


def among(column: ColumnElement[str], parameter: str) -> ColumnElement[bool]:
    """`IN` with the list as one parameter, so that it has no limit and the statement is prepared once."""
    return _Among(column, bindparam(parameter, type_=JSON().with_variant(ARRAY(Text), "postgresql")))


class _Holds(FunctionElement[bool]):
    inherit_cache = True


@compiles(_Holds, "postgresql")
def _postgresql_holds(element: _Holds, compiler: SQLCompiler, **options: Any) -> str:
    whole, part = (compiler.process(each, **options) for each in element.clauses)
    return f"position({part} IN {whole}) > 0"


@compiles(_Holds, "sqlite")
def _sqlite_holds(element: _Holds, compiler: SQLCompiler, **options: Any) -> str:
    return f"instr({compiler.process(element.clauses, **options)}) > 0"


def holds(column: ColumnElement[bytes], part: bytes) -> ColumnElement[bool]:
    """Whether these bytes occur in the column's. Some builds of SQLite match no bytes with `LIKE`."""
    return _Holds(column, part)


def bulk_insert(table: Table) -> Insert:
    """An insert for any number of small rows of plain values."""
    return insert(table).execution_options(copy_into=table.name)


def copy_rows(cursor: Any, _: str, rows: list[dict[str, Any]], context: Any) -> bool:
    """Whether SQLAlchemy's work is done: PostgreSQL takes rows by COPY in half the time of an INSERT each."""
    if (table := context.execution_options.get("copy_into")) is None:
        return False
    with cursor.copy(f"COPY {table} ({', '.join(rows[0])}) FROM STDIN") as copy:
        for row in rows:
            copy.write_row(tuple(row.values()))
    return True
