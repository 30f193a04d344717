import numpy as np
import pandas as pd
import pytest

import symglm


@pytest.fixture(scope="session")
def _table():
    rng = np.random.default_rng(11)
    n = 150
    x, u = rng.normal(size=n), rng.uniform(size=n)
    group = rng.choice(["a", "b", "c"], n)
    z = 0.4 + 0.4 * x + 0.5 * (group == "b")
    trials, shift = rng.integers(2, 12, n), rng.uniform(-0.5, 0.5, n)
    shares = rng.gamma(np.exp([1 + 0.3 * x, 0.5 + 0 * x, 1 - 0.3 * x]))
    shares /= shares.sum(axis=0)
    return pd.DataFrame(
        {
            "x": x,
            "u": u,
            "group": group,
            "site": rng.integers(0, 15, n),
            "w": rng.uniform(0.5, 2, n),
            "shift": shift,
            "trials": trials,
            "real": z + rng.normal(size=n),
            "spread": z + np.exp(u - 1) * rng.normal(size=n),
            "positive": rng.gamma(4, np.exp(z) / 4),
            "count": rng.poisson(np.exp(z + shift)),
            "clumped": rng.poisson(np.exp(z + 1) * rng.gamma(2, 0.5, n)),
            "yes": (rng.uniform(size=n) < 1 / (1 + np.exp(-z))).astype(int),
            "wins": rng.binomial(trials, 1 / (1 + np.exp(-z))),
            "colour": np.array(["blue", "green", "red"])[
                np.argmax(rng.gumbel(size=(3, n)) + np.outer([0, 1, -1], x), 0)
            ],
            **{f"s{k}": share for k, share in enumerate(shares)},
        }
    )


@pytest.fixture
def table(_table):
    return _table.copy()


@pytest.fixture(scope="session")
def truncated():
    """A family that is derived, and so not shipped."""
    return symglm.derive("lam**y / ((exp(lam) - 1) * factorial(y))", support="{1, 2, ...}", params={"lam": "(0, oo)"})
