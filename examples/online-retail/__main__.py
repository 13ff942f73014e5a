"""Asks each question of the first lines and of all, prints the scores and draws the pictures."""

from pathlib import Path
from typing import Any

import altair as alt

from examples.bars import bars
from examples.command import Command

from . import files
from .pictures import corner
from .questions import BOUNDS, EPSILON, MeanOrder, PopularProducts, ProductByCountry, Question, TopProducts
from .shop import FOLDER, opened

# How many lines each part has, and a threshold that fewer products pass than the query's LIMIT.
PARTS = {"First 50,000 rows": (50_000, 120), "All rows": (None, 600)}
ROUTES = ("hushql", *(f"textbook, b = {bound}" for bound in BOUNDS))


def compared(question: Question[Any], runs: int, labelled: bool) -> alt.LayerChart:
    scores = [question.hushql_score(runs), *(question.textbook_score(bound, runs) for bound in BOUNDS)]
    print(f"| {question.title} | {question.measure} | {' | '.join(f'{each:.3g}' for each in scores)} |", flush=True)
    return bars(question.title, question.measure, dict(zip(ROUTES, scores, strict=True)), labelled)


def show(path: Path, out: Path, runs: int) -> None:
    lines, columns = files.read(path), []
    files.write(lines, out)
    print(
        f"Epsilon {EPSILON} for each answer, over {runs} runs (one in {ProductByCountry.cost} for the last question)."
    )
    print("The lists of products and countries are made from the data, and stand in for a public catalogue.")
    for part, (first, threshold) in PARTS.items():
        print(f"\n{part}\n\n| Question | Score | {' | '.join(ROUTES)} |\n|---|---|{'---|' * len(ROUTES)}")
        with opened(lines, first) as shop:
            counted, table = TopProducts(shop, counted=True), ProductByCountry(shop)
            questions = MeanOrder(shop), TopProducts(shop), counted, PopularProducts(shop, threshold), table
            panels = [compared(each, runs, labelled=not columns) for each in questions]
            columns.append(alt.vconcat(*panels, title=alt.Title(part, anchor="middle", fontSize=15, offset=12)))
            if first is None:
                top = counted.ask()
                print(f"\nOne answer, on all rows\n\n{top}")
                top.plot(out / "top_products.png")
                corner(table).save(out / "product_by_country.png")
    alt.hconcat(*columns).save(out / "scores.png")


if __name__ == "__main__":
    Command(FOLDER, files.URL, files.MEMBER, runs=20, show=show).main()
