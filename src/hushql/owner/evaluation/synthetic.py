"""Compares synthetic tables with the real rows of their query."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import combinations
from os import PathLike
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as csv
import pyarrow.parquet as pq

from hushql.algebra.relations import Query
from hushql.algebra.tables import arrow_type
from hushql.algebra.types import INTEGER, WIDE
from hushql.answer.synthetic import SyntheticTable
from hushql.core.accounting import Accountant
from hushql.core.request import Cost
from hushql.core.stages import Stages
from hushql.display.saving import delimiter_of
from hushql.display.writing import unescaped
from hushql.engines import Engine
from hushql.errors import Error, QueryRefused
from hushql.owner.evaluation.arguments import read_epsilons, read_run_count
from hushql.owner.evaluation.distances import compared, distance, mean_distance, unrelated
from hushql.owner.evaluation.resemblance import Resemblance, SyntheticEvaluation
from hushql.owner.evaluation.truth import owned_rows
from hushql.policy.amounts import Amount
from hushql.querying import bind_sql, plan_sql, pointing_into, public_data
from hushql.synthesis.columns import as_shown
from hushql.synthesis.notes import describe
from hushql.synthesis.steps import synthesize
from hushql.synthesizing import checked_plan


def lists_rows(engine: Engine, sql: str) -> bool:
    """Whether the query gives individuals' rows, so that only a synthetic table could answer it."""
    public = public_data(engine)
    with pointing_into(sql):
        if not public.facts(bind_sql(engine, sql, public).relation).private:
            return False
    try:
        # Groups of one person each are answered if the policy lists those people.
        plan_sql(engine, sql, Decimal(1), Decimal(0), "auto", raw=False)
    except QueryRefused:
        return True
    return False


def rehearsed(engine: Engine, sql: str, epsilon: Amount | Iterable[Amount], runs: int) -> SyntheticEvaluation:
    """Makes that many tables at each epsilon, uncharged."""
    epsilons, runs, tables = read_epsilons(epsilon), read_run_count(runs), []
    with pointing_into(sql):
        plan = checked_plan(engine, sql, min(epsilons))
    for amount in (each for each in epsilons for _ in range(runs)):
        fitted = synthesize(plan, Stages(engine, engine.run, amount, Accountant(Cost(Fraction(amount)))), amount)
        tables.append(SyntheticTable.of(None, float(amount), None, describe(plan, fitted), fitted))
    return evaluated(engine, sql, tables)


def evaluated(engine: Engine, sql: str, tables: Sequence[SyntheticTable | str | PathLike[str]]) -> SyntheticEvaluation:
    with pointing_into(sql):
        real = _real_rows(engine, bind_sql(engine, sql, public_data(engine)))
    if not real.num_rows:
        raise Error("The query has no rows, so there is nothing to compare with.")
    found = [_resemblance(real, each) for each in tables]
    shuffled = unrelated([compared(each, each[:0]) for each in real.columns])
    alone = mean_distance(shuffled, 2), mean_distance(shuffled, 3)
    return SyntheticEvaluation(real.num_rows, found, *alone, [distance(each) for each in combinations(shuffled, 2)])


def _real_rows(engine: Engine, query: Query) -> pa.Table:
    relation = owned_rows(query, [column for _, column in query.outputs], engine.catalog)
    table, arrays = engine.run(relation), []
    for _, column in query.outputs:
        array = table.column(relation.columns.index(column)).cast(arrow_type(column.type)).combine_chunks()
        fits = column.type == WIDE and (pc.max(pc.abs(array)).as_py() or 0) < 2**63
        arrays.append(as_shown(array.cast(arrow_type(INTEGER)) if fits else array, column.type))
    return pa.table(arrays, [name for name, _ in query.outputs])


def _resemblance(real: pa.Table, given: SyntheticTable | str | PathLike[str]) -> Resemblance:
    own = given if isinstance(given, SyntheticTable) else None
    try:
        rows = given.to_arrow() if isinstance(given, SyntheticTable) else _read(Path(given))
        if rows.column_names != real.column_names:
            raise Error(
                f"The synthetic table has the columns {', '.join(rows.column_names)}, and the query has "
                f"{', '.join(real.column_names)}. Give the query that it was made from."
            )
        rows = rows.cast(real.schema)
    except (OSError, pa.ArrowException) as error:
        raise Error(f"The synthetic table cannot be read in the query's types: {str(error).splitlines()[0]}") from None
    if not rows.num_rows:
        raise Error("The synthetic table has no rows, so there is nothing to compare.")
    pairs = list(zip(real.columns, rows.columns, strict=True))
    columns = list(map(compared, real.columns, rows.columns))
    return Resemblance(
        epsilon=own.epsilon if own else None,
        rows=rows.num_rows,
        columns=dict(zip(real.column_names, (distance([each]) for each in columns), strict=True)),
        means={name: (_mean(a), _mean(b)) for name, (a, b) in zip(real.column_names, pairs, strict=True)},
        pairs=[distance(each) for each in combinations(columns, 2)],
        three_way=mean_distance(columns, 3),
        relations=own.relations if own else None,
        notes=own.notes if own else [],
        tables=(real, rows),
    )


def _mean(values: pa.ChunkedArray) -> float | None:
    kind = values.type
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)):
        return None
    mean = pc.mean(values.cast(pa.float64(), safe=False)).as_py()
    return mean if mean is not None and np.isfinite(mean) else None


def _read(path: Path) -> pa.Table:
    """The rows that `SyntheticTable.save` wrote. Those of a text file are still text."""
    if not (delimiter := delimiter_of(path)):
        return pq.read_table(path)
    parsing = csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False)
    with csv.open_csv(path, parse_options=parsing) as start:
        types = dict.fromkeys(start.schema.names, pa.string())
    options = csv.ConvertOptions(
        column_types=types, null_values=[""], strings_can_be_null=True, quoted_strings_can_be_null=False
    )
    table = csv.read_csv(path, parse_options=parsing, convert_options=options)
    coded = (each.combine_chunks().dictionary_encode() for each in table.columns)
    texts = [pa.array(map(unescaped, each.dictionary.to_pylist()), pa.string()).take(each.indices) for each in coded]
    return pa.table(texts, list(map(unescaped, table.column_names)))
