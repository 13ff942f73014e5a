"""anjana's time, anonypy's loss, and pycanon's verdict on a table."""

import json
import sys
import time
from pathlib import Path

import pandas as pd


def anjana(folder: str, columns: str, k: str) -> float:
    from anjana.anonymity import k_anonymity

    table, qi = pd.read_csv(Path(folder) / "adult.csv", sep=";"), columns.split(",")
    trees = {name: dict(pd.read_csv(Path(folder) / f"adult_hierarchy_{name}.csv", sep=";", header=None)) for name in qi}
    start = time.perf_counter()
    k_anonymity(table, [], qi, int(k), 5, trees)
    return time.perf_counter() - start


def anonypy(folder: str, columns: str, k: str) -> float:
    """Scored as hushql scores its own ranges and sets: by the data's values that they cover."""
    from anonypy.mondrian import Mondrian

    table, qi = pd.read_csv(Path(folder) / "adult.csv", sep=";"), columns.split(",")
    table = table.astype({name: "category" for name in qi if name != "age"})
    classes = pd.Series(0, table.index)
    for number, rows in enumerate(Mondrian(table, qi).partition(int(k))):
        classes[rows] = number
    ranks = table["age"].rank(method="dense").groupby(classes)
    covered = {name: table[name].groupby(classes).transform("nunique") - 1 for name in qi}
    covered["age"] = ranks.transform("max") - ranks.transform("min")
    return sum(covered[name].mean() / (table[name].nunique() - 1) for name in qi) / len(qi)


def pycanon(path: str, columns: str, sensitive: str) -> list[float]:
    from pycanon import anonymity

    table, qi = pd.read_csv(path), columns.split(",")
    checks = (anonymity.l_diversity, anonymity.t_closeness)
    return [int(anonymity.k_anonymity(table, qi)), *(float(each(table, qi, [sensitive])) for each in checks)]


if __name__ == "__main__":
    print(json.dumps({"anjana": anjana, "anonypy": anonypy, "pycanon": pycanon}[sys.argv[1]](*sys.argv[2:])))
