"""Every strategy on the five TPC-H queries of Frank McSherry's review of Flex, with one row as the unit."""

import sys

from benchmarks.data import EXAMPLES, example, tpch_folder
from hushql.owner.evaluation.score import Figures

QUERIES = ("q01_count", "q04", "q13", "q16", "q21")
COLUMNS = ("auto", "clip", "cap", "elastic", "flex", "pinq", "wpinq", "zero")
EPSILON, DELTA, RUNS = "0.1", "2.5e-13", 100


def cell(figures: Figures) -> str:
    if "refused" in figures:
        return "refused"
    differs = any("different question" in note for note in figures["notes"])
    return f"{figures['median_relative_error']:.2g}{' *' * differs}"


def main(names: list[str]) -> None:
    print(f"Median relative error (a ratio) at epsilon {EPSILON}, over {RUNS} runs. * answers a different question.")
    print(f"Delta is {DELTA} for elastic and flex, whose counts are not cut off at zero, and 0 for the rest.\n")
    print(f"| Query | {' | '.join(COLUMNS)} |\n|---|{'---|' * len(COLUMNS)}")
    with example("tpch-rows", tpch_folder()) as tpch:
        for name in names or QUERIES:
            sql, found = (EXAMPLES / "tpch" / "queries" / f"{name}.sql").read_text(), {}
            for delta, mechanisms in (("0", "auto,clip,cap,pinq,wpinq"), (DELTA, "elastic,flex")):
                found |= tpch.private.evaluate(sql, EPSILON, RUNS, mechanisms, delta, raw=delta != "0").mechanisms
            cells = [cell(found[each]) for each in COLUMNS]
            cells[0] += f" ({found['auto']['mechanism']})"
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
