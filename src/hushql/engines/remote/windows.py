"""Joins of rows to their own groups' aggregates, as windows.

PostgreSQL underestimates the rows of an aggregate, and would join them in a nested loop that takes quadratic time.
Spark would shuffle them twice more.
"""

from hushql.algebra.build import call, present
from hushql.algebra.relations import Aggregate, Filter, Join, Project, Relation, Window, extend, keep
from hushql.algebra.rewrite import rebuilt, with_inputs

_OF_A_WHOLE_PARTITION = ("clip_sum", "min", "max")


def windowed(relation: Relation) -> Relation:
    return rebuilt(relation, _as_windows)


def _as_windows(node: Relation, inputs: list[Relation]) -> Relation:
    match node:
        case Join(rows, Project(Aggregate(grouped, (key,), items), shown), "inner", condition) if grouped is rows:
            again = next(iter(shown), key)
            if (
                shown == {again: key, **{column: column for column in items}}
                and condition == call("eq", key, again)
                and all(item.function in _OF_A_WHOLE_PARTITION for item in items.values())
            ):
                result = inputs[0]
                for column, item in items.items():
                    result = Window(result, column, item, (key,))
                return keep(extend(Filter(result, present(key)), {again: key}), node.columns)
    return with_inputs(node, inputs)
