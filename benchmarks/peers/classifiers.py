"""The accuracy on one table of logistic regression and gradient boosting, trained on each of the other tables."""

import json
import sys

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression


def accuracies(train: pd.DataFrame, test: pd.DataFrame, target: str) -> list[float]:
    train = train.dropna(subset=target)
    features = pd.get_dummies(pd.concat([train, test]).drop(columns=target), dtype=float)
    features = features.fillna(features.median())
    scaled = (features / features.abs().max()).to_numpy()
    models = (LogisticRegression(max_iter=1_000), HistGradientBoostingClassifier())
    return [each.fit(scaled[: len(train)], train[target]).score(scaled[len(train) :], test[target]) for each in models]


if __name__ == "__main__":
    target, test, *trains = sys.argv[1:]
    print(json.dumps([accuracies(pd.read_csv(each), pd.read_csv(test), target) for each in trains]))
