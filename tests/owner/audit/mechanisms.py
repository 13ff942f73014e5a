"""Broken mechanisms, each with its sound twin and two neighbouring inputs. All claim an epsilon of 0.5."""

import math
from dataclasses import dataclass

import numpy as np

EPSILON = 0.5


@dataclass(frozen=True)
class Twins:
    broken: object
    sound: object
    a: object
    b: object


def count(rng, rows):
    return len(rows) + rng.laplace(scale=1 / EPSILON)


def half_scale(rng, rows):
    return len(rows) + rng.laplace(scale=0.5 / EPSILON)


def scale_as_location(rng, rows):
    return len(rows) + rng.laplace(1 / EPSILON)


def mean(rng, rows):
    return (sum(rows) + rng.laplace(scale=200 / EPSILON)) / max(1, len(rows) + rng.laplace(scale=2 / EPSILON))


def mean_with_exact_count(rng, rows):
    return (sum(rows) + rng.laplace(scale=100 / EPSILON)) / len(rows)


def choice(sharpness):
    def choose(rng, scores):
        return "ABCDE"[int(np.argmax(np.array(scores) * sharpness + rng.gumbel(size=len(scores))))]

    return choose


def sparse_vector(query_noise, stops):
    def answer(rng, counts):
        threshold, answers = 0.5 + rng.laplace(scale=2 / EPSILON), []
        for each in counts:
            answers.append(bool(each + query_noise * rng.laplace() >= threshold))
            if stops and answers[-1]:
                break
        return tuple(answers)

    return answer


def histogram(keys):
    return lambda rng, rows: [(key, rows.count(key) + rng.laplace(scale=1 / EPSILON)) for key in keys(rows)]


def antijoin(sensitivity):
    def answer(rng, tables):
        parts, banned = tables
        return sum(supplier not in banned for supplier in parts) + rng.laplace(scale=sensitivity / EPSILON)

    return answer


def parse_or(fallback):
    def answer(rng, rows):
        return count(rng, [row for row in rows if (int(row) if row.isdigit() else fallback(row)) > 0])

    return answer


PARTS = [supplier for supplier in range(3) for _ in range(8)]
TWINS = {
    "half the scale": Twins(half_scale, count, [1] * 11, [1] * 10),
    "the scale as the location": Twins(scale_as_location, count, [1] * 11, [1] * 10),
    "a mean with an exact count": Twins(mean_with_exact_count, mean, [50, 50, 100], [50, 50]),
    "too sharp a choice": Twins(choice(EPSILON), choice(EPSILON / 2), [1, 0, 0, 0, 0], [0, 1, 1, 1, 1]),
    # Algorithms 5 and 6 in Lyu, Su and Li's survey of the technique.
    "a sparse vector with exact queries": Twins(
        sparse_vector(0, True), sparse_vector(4 / EPSILON, True), [0, 1], [1, 0]
    ),
    "a sparse vector that never stops": Twins(
        sparse_vector(2 / EPSILON, False), sparse_vector(4 / EPSILON, True), [0, 1] * 6, [1, 0] * 6
    ),
    "keys from the data": Twins(
        histogram(lambda rows: sorted(set(rows))), histogram(lambda _: "xyz"), list("xxyyz"), list("xxyy")
    ),
    "an antijoin's sensitivity ignored": Twins(antijoin(1), antijoin(8), (PARTS, {0, 1}), (PARTS, {0})),
    "an error on one row": Twins(parse_or(int), parse_or(lambda _: 1), ["1", "2", "n/a"], ["1", "2"]),
}


def lottery(own_chance):
    """Announces one of 20 names. The name that was written down has that many times the chance of another."""
    names = [f"name {i}" for i in range(20)]

    def draw(rng, written):
        weights = np.array([own_chance if name in written else 1 for name in names])
        return str(rng.choice(names, p=weights / weights.sum()))

    return draw


DELTA_LOTTERY, PURE_LOTTERY = lottery(0), lottery(math.exp(-EPSILON))
