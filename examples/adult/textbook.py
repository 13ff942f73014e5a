"""The textbook route's scores: a noisy sum over a noisy count, and the largest cell of a noisy histogram.

It is a baseline to measure against. Its floating-point noise is not fit for a real release.
"""

import tomllib

import numpy as np
import pyarrow as pa

from .census import FOLDER, Scores


def scores(people: pa.Table, epsilon: float, runs: int) -> Scores:
    declared = tomllib.loads((FOLDER / "hushql.toml").read_text())["tables"]["adult"]["columns"]
    rng, oldest = np.random.default_rng(), declared["age"]["max"]

    ages = people["age"].to_numpy()
    ages = ages[ages > 25]
    for_sum, for_count = rng.laplace(scale=2 / epsilon, size=(2, runs))
    means = (np.minimum(ages, oldest).sum() + oldest * for_sum) / np.maximum(1, len(ages) + for_count)

    educations = people["education"].to_numpy()
    counts = np.array([np.sum(educations == each) for each in declared["education"]["values"]])
    chosen = np.argmax(counts + rng.laplace(scale=1 / epsilon, size=(runs, len(counts))), axis=1)
    return Scores(float(np.sqrt(np.mean((means - ages.mean()) ** 2))), float(np.mean(counts[chosen] < counts.max())))
