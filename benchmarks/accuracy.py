"""Error and interval coverage with no bounds declared. Arguments: any of `totals`, `tails` and `tpch`."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean, geometric_mean

from benchmarks.data import TPCH_QUERIES, Example, example, retail_folder, tpch_folder
from benchmarks.errors import best_in_hindsight
from benchmarks.tails import TAILS, generated, real_totals
from hushql.owner.evaluation.score import Figures

_ORDERS = "lineitem JOIN orders ON l_orderkey = o_orderkey"
_RETAIL = "FROM retail GROUP BY ALL"

# What each customer adds to each group, for finding the best bound in hindsight.
TPCH = {
    "q01_count": f"""SELECT o_custkey, l_returnflag || l_linestatus, count(*) FROM {_ORDERS}
        WHERE l_shipdate <= DATE '1998-09-02' GROUP BY ALL""",
    "q04": f"""SELECT o_custkey, o_orderpriority, count(DISTINCT o_orderkey) FROM {_ORDERS}
        WHERE l_commitdate < l_receiptdate AND o_orderdate BETWEEN DATE '1993-07-01' AND DATE '1993-09-30'
        GROUP BY ALL""",
    "q05": f"""SELECT o_custkey, n_name, sum(l_extendedprice * (1 - l_discount)) FROM {_ORDERS}
        JOIN customer ON c_custkey = o_custkey JOIN supplier ON s_suppkey = l_suppkey AND s_nationkey = c_nationkey
        JOIN nation ON n_nationkey = s_nationkey JOIN region ON r_regionkey = n_regionkey
        WHERE r_name = 'ASIA' AND year(o_orderdate) = 1994 GROUP BY ALL""",
    "q06": f"""SELECT o_custkey, 0, sum(l_extendedprice * l_discount) FROM {_ORDERS}
        WHERE year(l_shipdate) = 1994 AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24 GROUP BY ALL""",
    "q13": """SELECT c_custkey, count(o_orderkey), 1 FROM customer
        LEFT JOIN orders ON c_custkey = o_custkey AND o_comment NOT LIKE '%special%requests%' GROUP BY c_custkey""",
}
RETAIL = {
    "rows": f"SELECT CustomerID, 0, count(*) {_RETAIL}",
    "revenue": f"SELECT CustomerID, 0, sum(Quantity * UnitPrice) {_RETAIL}",
    "revenue_by_month": f"SELECT CustomerID, date_trunc('month', InvoiceDate), sum(Quantity * UnitPrice) {_RETAIL}",
}
SPENDING = "SELECT owner, key, amount FROM spending"
HELD_OUT = (
    *("boat_trips", "credit_used", "gifts", "ketchup_purchases"),
    *("net_assets", "professors_pay", "yearly_doctor_visits"),
)
"""The real totals on which nothing was tuned."""
EPSILONS = [1, 0.1]
RUNS = 200
TPCH_RUNS = {"q01": 15, "q12": 500, "q17": 3, "q20": 5, "q21": 15, "q22": 15}
"""Other queries get 60. One with a second release reads its rows again in every run, which is slow."""


@dataclass(frozen=True)
class Scored:
    """One query at one epsilon."""

    best: float
    figures: Figures

    @property
    def times_best(self) -> float:
        return self.figures["median_relative_error"] / self.best

    @property
    def coverage(self) -> float | None:
        return self.figures["coverage"]

    @property
    def width(self) -> float | None:
        """The interval's half-width, in median errors."""
        half_width = self.figures["median_half_width"]
        return half_width and half_width / self.figures["median_relative_error"]


def measure(data: Example, name: str, runs: int) -> list[Figures]:
    evaluation = data.private.evaluate(data.sql(name), EPSILONS, runs, mechanism="auto")
    return [rows["auto"] for rows in evaluation.by_epsilon.values()]


def both(figures: Iterator[float | None], form: str) -> str:
    return " / ".join("none" if each is None else format(each, form) for each in figures)


def heading(title: str) -> None:
    print(f"\n{title}, at epsilon 1 / 0.1, over {RUNS} runs each. Errors are ratios.\n")
    print("| Query | Error with the best bound | hushql's, times that | Coverage | Half-width, in errors |")
    print("|---|---|---|---|---|")


def against_hindsight(data: Example, name: str, contributions: str) -> list[Scored]:
    added = data.plain.execute(contributions).fetchall()
    bests = (best_in_hindsight(added, epsilon) for epsilon in EPSILONS)
    found = list(map(Scored, bests, measure(data, name, RUNS)))
    forms = {"best": ".2g", "times_best": ".2f", "coverage": ".0%", "width": ".1f"}
    cells = [both((getattr(each, field) for each in found), form) for field, form in forms.items()]
    print(f"| {name}{' *' * (name in HELD_OUT)} | {' | '.join(cells)} |", flush=True)
    return found


def summarize(title: str, found: list[list[Scored]]) -> None:
    for epsilon, scored in zip(EPSILONS, zip(*found, strict=True), strict=True):
        ratios = [each.times_best for each in scored]
        held = [each.coverage for each in scored if each.coverage is not None]
        widths = [each.width for each in scored if each.width]
        print(
            f"{title}, epsilon {epsilon}: {geometric_mean(ratios):.2f} times the best, at worst {max(ratios):.2f}; "
            f"coverage {fmean(held):.0%}, at least {min(held):.0%}; "
            f"half-width {geometric_mean(widths):.1f} errors, at most {max(widths):.1f}."
        )


def totals_table() -> None:
    heading("Real totals")
    found = {name: against_hindsight(data, name, SPENDING) for name, data in real_totals()}
    if folder := retail_folder():
        with example("online-retail", folder) as retail:
            found |= {name: against_hindsight(retail, name, added) for name, added in RETAIL.items()}
    if not found:
        print("This is skipped: set HUSHQL_DATA to a folder with totals/ and online-retail/ in it.")
        return
    summarize("All", list(found.values()))
    if held_out := [found[name] for name in HELD_OUT if name in found]:
        summarize("Held out (*)", held_out)


def tails_table() -> None:
    heading("Generated totals")
    for name in TAILS:
        with generated(name) as data:
            against_hindsight(data, name, SPENDING)


def tpch_tables() -> None:
    with example("tpch", tpch_folder()) as tpch:
        heading("TPC-H")
        for name, added in TPCH.items():
            against_hindsight(tpch, name, added)
        print("\nThe rest of TPC-H, at epsilon 1 / 0.1\n")
        print('| Query | Median relative error | Coverage | Says "mostly noise" | Runs |\n|---|---|---|---|---|')
        for name in (each for each in TPCH_QUERIES if each not in TPCH):
            if not tpch.private.explain(tpch.sql(name), 1).parts:
                print(f"| {name} | exact: public tables only | | | |")
                continue
            runs = TPCH_RUNS.get(name, 60)
            found = measure(tpch, name, runs)
            forms = {"median_relative_error": ".2g", "coverage": ".0%", "mostly_noise": ".0%"}
            cells = [both((each[field] for each in found), form) for field, form in forms.items()]
            print(f"| {name} | {' | '.join(cells)} | {runs} |", flush=True)


if __name__ == "__main__":
    tables = {"totals": totals_table, "tails": tails_table, "tpch": tpch_tables}
    for chosen in sys.argv[1:] or tables:
        tables[chosen]()
