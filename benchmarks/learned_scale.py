"""Held-out losses of boosted trees that learn a location and a scale, under the defaults."""

import argparse
from itertools import product

import numpy as np
from scipy import stats

from lossproof import BoostedRegressor

LOSSES = {
    "Gaussian": (stats.norm, "gaussian", None),
    "Gumbel": (stats.gumbel_r, "s + (y - mu)/exp(s) + exp(-(y - mu)/exp(s))", ["mu", "s"]),
}
HELD_OUT = 2000


def held_out_losses(name: str, library: str, rows: int, seed: int) -> list[float]:
    """The mean loss of the best constant, and that of the trees."""
    law, loss, scores = LOSSES[name]
    random = np.random.default_rng(seed)
    X = random.uniform(-1, 1, (rows + HELD_OUT, 3))
    y = law.rvs(1 + 2 * X[:, 0] - X[:, 1], np.exp(0.7 * X[:, 2] - 0.5), random_state=random)
    model = BoostedRegressor(loss, library, scores=scores, n_jobs=1).fit(X[:rows], y[:rows])
    predictions = model.starting_score_, model.predict(X[rows:]).T
    return [-law.logpdf(y[rows:], mu, np.exp(s)).mean() for mu, s in predictions]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[500, 2000])
    parser.add_argument("--libraries", nargs="+", default=["lightgbm", "xgboost", "catboost"])
    parser.add_argument("--seeds", type=int, default=5)
    given = parser.parse_args()
    for case in product(LOSSES, given.libraries, given.rows):
        constant, trees = np.transpose([held_out_losses(*case, k) for k in range(given.seeds)])
        print(*case, f"constant at best {constant.min():.3g}, trees at worst {trees.max():.3g}")
