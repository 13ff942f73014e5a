"""Each question: how hushql answers it, how the textbook route does, and how an answer is scored."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from statistics import fmean, median
from typing import Any, Generic, TypeVar

import numpy as np

from hushql import Result

from .shop import Shop, sql
from .textbook import Floats, Integers, Textbook

EPSILON = 1
BOUNDS = (1, 10, 100)
LIMIT = 10
INVOICE_CAP = 1000
"""The textbook route needs a limit on one invoice's value too. This is a round guess."""

Answer = TypeVar("Answer")


class Question(ABC, Generic[Answer]):
    title: str
    measure: str
    summary: Callable[[Iterable[float]], float] = staticmethod(fmean)
    cost = 1
    """A slow question is asked once in this many runs."""

    def __init__(self, shop: Shop, query: str) -> None:
        self.shop, self.query = shop, query

    @abstractmethod
    def read(self, result: Result) -> Answer: ...

    @abstractmethod
    def by_textbook(self, route: Textbook) -> Answer: ...

    @abstractmethod
    def score(self, answer: Answer) -> float: ...

    def ask(self) -> Result:
        return self.shop.private.query(self.query, EPSILON)

    def hushql_score(self, runs: int) -> float:
        return self._over(runs, lambda: self.read(self.ask()))

    def textbook_score(self, bound: int, runs: int) -> float:
        return self._over(runs, lambda: self.by_textbook(Textbook(bound, EPSILON)))

    def _over(self, runs: int, draw: Callable[[], Answer]) -> float:
        return self.summary([self.score(draw()) for _ in range(0, runs, self.cost)])

    def _columns(self, query: str) -> list[Any]:
        return list(self.shop.plain.execute(query).fetchnumpy().values())


class MeanOrder(Question[float]):
    title, measure = "Mean order value", "median relative error (a ratio)"
    summary = staticmethod(median)

    def __init__(self, shop: Shop) -> None:
        super().__init__(shop, sql("mean_invoice"))
        self._customers, self._totals = self._columns(
            "SELECT CustomerID, coalesce(sum(Quantity * UnitPrice), 0) FROM retail GROUP BY CustomerID, InvoiceNo"
        )

    def read(self, result: Result) -> float:
        [[mean]] = result.rows
        return mean if isinstance(mean, float) else 0

    def by_textbook(self, route: Textbook) -> float:
        return route.mean(self._customers, self._totals, INVOICE_CAP)

    def score(self, answer: float) -> float:
        return float(abs(answer / self._totals.mean() - 1))


class _ProductList(Question[Integers]):
    """The answer is some products, as places in the catalogue. A row is a customer and a product that they bought."""

    def __init__(self, shop: Shop, query: str) -> None:
        super().__init__(shop, query)
        self._customers, names = self._columns(
            "SELECT DISTINCT CustomerID, Description FROM retail WHERE Description IS NOT NULL"
        )
        self._products = _places(names, shop.products)
        self.truth = np.bincount(self._products, minlength=len(shop.products))

    def read(self, result: Result) -> Integers:
        return _places([row[0] for row in result.rows if row[0] is not None], self.shop.products)

    def _largest(self, route: Textbook, above: float) -> Integers:
        counts = route.counts(self._customers, self._products, len(self.truth))
        largest = np.argsort(-counts)[:LIMIT]
        return largest[counts[largest] > above]


class TopProducts(_ProductList):
    measure = "products right (more is better)"

    def __init__(self, shop: Shop, counted: bool = False) -> None:
        super().__init__(shop, sql("top_products_counted" if counted else "top_products"))
        self.title = "Top 10 products" + ", with counts" * counted

    def by_textbook(self, route: Textbook) -> Integers:
        return self._largest(route, above=-1)

    def score(self, answer: Integers) -> float:
        """A product that ties with the tenth is right."""
        return float(np.sum(self.truth[answer] >= np.sort(self.truth)[-LIMIT:][0]))


class PopularProducts(_ProductList):
    def __init__(self, shop: Shop, threshold: int) -> None:
        super().__init__(shop, re.sub(r"> \d+", f"> {threshold}", sql("popular_products")))
        self._threshold, self._above = threshold, np.flatnonzero(self.truth > threshold)
        self.title = f"The {len(self._above)} products with over {threshold} customers"
        self.measure = "products missed or wrongly listed"

    def by_textbook(self, route: Textbook) -> Integers:
        return self._largest(route, self._threshold)

    def score(self, answer: Integers) -> float:
        return len(np.setxor1d(answer, self._above))


class ProductByCountry(Question[Floats]):
    """The answer is a matrix, with a row for each product and a column for each country."""

    title, measure = "Product by country", "L1 error over the true total"
    cost = 10

    def __init__(self, shop: Shop) -> None:
        super().__init__(shop, sql("product_by_country"))
        self._shape = len(shop.products), len(shop.countries)
        self._customers, products, countries = self._columns(
            "SELECT CustomerID, Description, Country FROM retail WHERE Description IS NOT NULL AND Country IS NOT NULL"
        )
        self._cells = self._cells_of(products, countries)
        self.truth = self._matrix(self._cells, np.ones(len(self._cells)))

    def read(self, result: Result) -> Floats:
        if not (known := [row for row in result.rows if None not in row]):
            return np.zeros(self._shape)
        products, countries, lines = zip(*known, strict=True)
        return self._matrix(self._cells_of(products, countries), np.array(lines, float))

    def by_textbook(self, route: Textbook) -> Floats:
        return route.counts(self._customers, self._cells, self.truth.size).reshape(self._shape)

    def score(self, answer: Floats) -> float:
        return float(np.abs(answer - self.truth).sum() / self.truth.sum())

    def _cells_of(self, products: Iterable[object], countries: Iterable[object]) -> Integers:
        return _places(products, self.shop.products) * self._shape[1] + _places(countries, self.shop.countries)

    def _matrix(self, cells: Integers, lines: Floats) -> Floats:
        return np.bincount(cells, lines, self._shape[0] * self._shape[1]).astype(float).reshape(self._shape)


def _places(names: Iterable[object], listed: list[str]) -> Integers:
    places: dict[object, int] = {name: place for place, name in enumerate(listed)}
    return np.array([places[name] for name in names], np.int64)
