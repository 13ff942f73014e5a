"""Error and interval coverage with no bounds declared, as `evaluate` scores them."""

import sys
from collections.abc import Iterable
from statistics import geometric_mean

from benchmarks.data import TPCH_QUERIES, Example, example, retail_folder, tpch_folder
from benchmarks.errors import Contributions, best_in_hindsight, best_mean_in_hindsight
from benchmarks.tails import TAILS, generated
from hushql.owner.evaluation.score import Figures

_ORDERS = "lineitem JOIN orders ON l_orderkey = o_orderkey"
_RETAIL = "FROM retail GROUP BY ALL"

# What each customer adds to each group, for finding the best bound in hindsight.
CONTRIBUTIONS = {
    "q01_count": f"""SELECT o_custkey, l_returnflag || l_linestatus, count(*) FROM {_ORDERS}
        WHERE l_shipdate <= DATE '1998-09-02' GROUP BY ALL""",
    "q05": f"""SELECT o_custkey, n_name, sum(l_extendedprice * (1 - l_discount)) FROM {_ORDERS}
        JOIN customer ON c_custkey = o_custkey JOIN supplier ON s_suppkey = l_suppkey AND s_nationkey = c_nationkey
        JOIN nation ON n_nationkey = s_nationkey JOIN region ON r_regionkey = n_regionkey
        WHERE r_name = 'ASIA' AND year(o_orderdate) = 1994 GROUP BY ALL""",
    "q06": f"""SELECT o_custkey, 0, sum(l_extendedprice * l_discount) FROM {_ORDERS}
        WHERE year(l_shipdate) = 1994 AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24 GROUP BY ALL""",
    "rows": f"SELECT CustomerID, 0, count(*) {_RETAIL}",
    "revenue": f"SELECT CustomerID, 0, sum(Quantity * UnitPrice) {_RETAIL}",
    "revenue_by_month": f"SELECT CustomerID, date_trunc('month', InvoiceDate), sum(Quantity * UnitPrice) {_RETAIL}",
    "invoices": f"SELECT CustomerID, 0, count(DISTINCT InvoiceNo) {_RETAIL}",
    "spending": "SELECT owner, 0, amount FROM spending",
    "q04": f"""SELECT o_custkey, o_orderpriority, count(DISTINCT o_orderkey) FROM {_ORDERS}
        WHERE l_commitdate < l_receiptdate AND o_orderdate BETWEEN DATE '1993-07-01' AND DATE '1993-09-30'
        GROUP BY ALL""",
    "q13": """SELECT c_custkey, count(o_orderkey), 1 FROM customer
        LEFT JOIN orders ON c_custkey = o_custkey AND o_comment NOT LIKE '%special%requests%' GROUP BY c_custkey""",
}
CORE = ("q01_count", "q05", "q06", "rows", "revenue", "revenue_by_month")
MANY, FEW = 1000, 15


def measure(data: Example, name: str, epsilons: list[float], runs: int) -> list[Figures]:
    evaluation = data.private.evaluate(data.sql(name), epsilons, runs, mechanism="auto")
    return [rows["auto"] for rows in evaluation.by_epsilon.values()]


def share(figure: float | None) -> str:
    return "none" if figure is None else f"{figure:.0%}"


def contributions(data: Example, name: str) -> Contributions:
    return data.plain.execute(CONTRIBUTIONS[name]).fetchall()


def against_hindsight(data: Example, name: str, best: float) -> float:
    [found] = measure(data, name, [1], MANY)
    middle, tail = found["median_relative_error"], found["p99_relative_error"]
    shares = " | ".join(share(found[each]) for each in ("coverage", "clipping_warning", "covered_or_warned"))
    print(f"| {name} | {best:.2g} | {middle:.2g} | {middle / best:.2f} | {tail:.2g} | {shares} |", flush=True)
    return middle / best


def totals_against_hindsight(data: Example, names: Iterable[str]) -> dict[str, float]:
    return {name: against_hindsight(data, name, best_in_hindsight(contributions(data, name), 1)) for name in names}


def hindsight_table(tpch: Example) -> None:
    print(f"Relative error (a ratio) at epsilon 1, over {MANY} runs\n")
    print(
        "| Query | Best bound in hindsight | Median | Times the best | 99th percentile | Coverage "
        "| Warns of clipping | Covered or warned |\n|---|---|---|---|---|---|---|---|"
    )
    ratios = totals_against_hindsight(tpch, ("q01_count", "q05", "q06", "q04", "q13"))
    for name in TAILS:
        with generated(name) as data:
            against_hindsight(data, name, best_in_hindsight(contributions(data, "spending"), 1))
    folder = retail_folder()
    if folder is None:
        print("Online Retail is skipped: set HUSHQL_DATA to a folder with online-retail/online_retail.parquet in it.")
        return
    with example("online-retail", folder) as retail:
        ratios |= totals_against_hindsight(retail, ("rows", "revenue", "revenue_by_month"))
        best = best_mean_in_hindsight(contributions(retail, "revenue"), contributions(retail, "invoices"), 1)
        against_hindsight(retail, "mean_invoice", best)
    core = [ratios[name] for name in CORE]
    print(f"Over {', '.join(CORE)}: geometric mean {geometric_mean(core):.2f}, worst {max(core):.2f}.")


def tpch_table(tpch: Example) -> None:
    print(f"\nTPC-H at epsilon 1 / 0.1, over {FEW} runs each\n")
    print('| Query | Median relative error | Coverage | Says "mostly noise" |\n|---|---|---|---|')
    for name in TPCH_QUERIES:
        if not tpch.private.explain(tpch.sql(name), 1).parts:
            print(f"| {name} | exact: public tables only | | |")
            continue
        both = measure(tpch, name, [1, 0.1], FEW)
        columns = (
            [f"{each['median_relative_error']:.2g}" for each in both],
            [share(each["coverage"]) for each in both],
            [share(each["mostly_noise"]) for each in both],
        )
        print(f"| {name} | {' | '.join(' / '.join(pair) for pair in columns)} |", flush=True)


def main(tables: list[str]) -> None:
    with example("tpch", tpch_folder()) as tpch:
        for name in tables or ("hindsight", "tpch"):
            {"hindsight": hindsight_table, "tpch": tpch_table}[name](tpch)


if __name__ == "__main__":
    main(sys.argv[1:])
