"""Selections, a sparse table and a centred mean against their targets, as the worked examples score them."""

import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.data import adult_file, retail_folder
from examples.adult import census
from examples.adult import files as adult_files

# An import statement cannot name a folder with a hyphen.
retail_files, questions, shop = (
    import_module(f"examples.online-retail.{name}") for name in ("files", "questions", "shop")
)

RETAIL_RUNS = 100
RMSE_TARGETS = {0.5: 0.0097, 1: 0.0049}


def row(name: str, found: float, target: float, at_least: bool = False) -> None:
    met = found >= target if at_least else found <= target
    wanted = f"at {'least' if at_least else 'most'} {target}"
    print(f"| {name} | {found:.3g} | {wanted} | {'met' if met else 'MISSED'} |", flush=True)


def retail(path: Path) -> None:
    with shop.opened(retail_files.read(path)) as opened:
        top, table = questions.TopProducts(opened), questions.ProductByCountry(opened)
        row(f"{top.title}: {top.measure}", top.hushql_score(RETAIL_RUNS), 9, at_least=True)
        row(f"{table.title}: {table.measure}", table.hushql_score(RETAIL_RUNS), 0.8)


def adult(path: Path) -> None:
    people = adult_files.read(path)
    with tempfile.TemporaryDirectory() as folder, census.opened(people, Path(folder)) as db:
        for epsilon, target in RMSE_TARGETS.items():
            found = census.scores(db, epsilon, census.RUNS)
            row(f"Mean age over 25, epsilon {epsilon}: RMSE (years)", found.rmse, target)
            row(f"Commonest education, epsilon {epsilon}: miss rate", found.miss_rate, 0)


def main() -> None:
    tables = RETAIL_RUNS // questions.ProductByCountry.cost
    print(f"Online Retail at epsilon {questions.EPSILON}, over {RETAIL_RUNS} runs ({tables} for product by country).")
    print(f"Adult over {census.RUNS} runs.\n\n| Figure | Measured | Target | |\n|---|---|---|---|")
    if folder := retail_folder():
        retail(folder / "online_retail.parquet")
    else:
        print("Online Retail is skipped: set HUSHQL_DATA to a folder with online-retail/online_retail.parquet in it.")
    if path := adult_file():
        adult(path)
    else:
        print("Adult is skipped: set HUSHQL_DATA to a folder with adult/adult.data in it.")


if __name__ == "__main__":
    main()
