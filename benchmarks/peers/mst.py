"""MST as dpmm publishes it, with its default settings and each column's values as its domain."""

import json
import sys
import time

import pandas as pd
from dpmm.pipelines import MSTPipeline

if __name__ == "__main__":
    source, target, epsilon, delta = sys.argv[1:]
    table = pd.read_csv(source, sep=";")
    coded = {name: pd.factorize(table[name], sort=True) for name in table}
    start = time.perf_counter()
    pipeline = MSTPipeline(epsilon=float(epsilon), delta=float(delta), disable_processing=True, n_jobs=1)
    codes = pd.DataFrame({name: own for name, (own, _) in coded.items()})
    pipeline.fit(codes, {name: len(values) for name, (_, values) in coded.items()})
    made = pipeline.generate(len(table))
    seconds = time.perf_counter() - start
    pd.DataFrame({name: values[made[name]] for name, (_, values) in coded.items()}).to_csv(target, index=False)
    print(json.dumps(seconds))
