"""PINQ's join: only a key that is unique on each side matches. Grouping first makes a key unique."""

from hushql.algebra.relations import Capped, Join, Relation, walk
from hushql.analysis.facts import Analyzer
from hushql.analysis.frequencies import most_sharing
from hushql.core.request import Method
from hushql.core.units.stability import join_keys
from hushql.planner.keys.domains import Fetch
from hushql.planner.strategies.capping import fewest_caps, named, what_is_dropped
from hushql.planner.strategies.cuts import cut
from hushql.planner.strategies.strategy import BoundedRows, Strategy


class Pinq(Strategy):
    name = "pinq"

    def bounded(self, rows: Relation, facts: Analyzer, fetch: Fetch) -> BoundedRows:
        rows = cut(rows, facts, fetch)
        owned = {below for node in walk(rows) if isinstance(node, Capped) for below in walk(node.input)}
        unique = []
        for join in (node for node in walk(rows) if isinstance(node, Join) and node not in owned):
            ours, theirs, nulls = join_keys(join)
            sides = ((join.left, ours), (join.right, theirs))
            unique += [Capped(side, keys, 1, nulls) for side, keys in sides if keys and facts(side).private]
        rows, caps = fewest_caps(rows, unique, facts)
        lossy = [cap for cap in caps if most_sharing(cap.input, cap.keys or (), facts, cap.nulls) > 1]
        names = " or ".join(dict.fromkeys(map(named, lossy)))
        return BoundedRows(
            rows,
            Method.STABLE,
            what_is_dropped(rows, [cap for cap in caps if cap not in lossy]),
            f"only unique matches count, so rows that share their {names} are left out" if lossy else "",
        )
