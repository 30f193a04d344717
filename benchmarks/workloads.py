"""Simulated fitting problems. Columns share a few latent factors and have their own centres and units."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

CHECKED_ROWS = 1000


@dataclass
class Problem:
    family: Any
    X: Any
    y: np.ndarray
    link: Any = None
    offset: np.ndarray | None = None
    penalty: dict[str, float] = field(default_factory=dict)
    fixed: dict[str, float] = field(default_factory=dict)

    @property
    def head(self) -> Any:
        """The rows whose fitted means, without the offset, are compared."""
        return self.X[:CHECKED_ROWS]


def response(kind: str, z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    mean = np.exp(z / 2)
    match kind:
        case "bernoulli":
            return rng.binomial(1, special.expit(z)).astype(float)
        case "poisson":
            return rng.poisson(mean).astype(float)
        case "negative_binomial":
            return rng.poisson(rng.gamma(1.5, mean / 1.5)).astype(float)
        case "truncated":
            return 1.0 + rng.poisson(mean + np.log1p(rng.random(len(z)) * np.expm1(-mean)))
        case "gamma":
            return rng.gamma(3, mean / 3)
        case "tweedie":
            return rng.gamma(rng.poisson(np.sqrt(mean)), np.sqrt(mean))
        case "categorical":
            return (z - np.log(rng.exponential(size=z.shape))).argmax(axis=1)
        case "dirichlet":
            shares = rng.gamma(5 * mean)
            return shares / shares.sum(axis=1, keepdims=True)
    return rng.normal(z)


def dense(rng: np.random.Generator, kind: str, rows: int, columns: int, classes: int = 0, **settings: Any) -> Problem:
    X = rng.normal(size=(rows, columns))
    X += rng.normal(size=(rows, 4)) @ rng.uniform(-0.7, 0.7, (4, columns))
    z = X @ rng.normal(size=(columns, classes) if classes else columns) / np.sqrt(columns) - 0.3
    X += rng.uniform(-2, 2, columns)
    X *= rng.lognormal(0, 0.7, columns)
    return Problem(settings.pop("family", kind), X, response(kind, z, rng), **settings)


def insurance(rng: np.random.Generator, rows: int, levels: tuple[int, ...]) -> Problem:
    table = pd.DataFrame(rng.normal(45, 10, (rows, 3)), columns=["age", "power", "bonus"])
    z = (table.to_numpy() - 45) @ [0.02, -0.01, 0.015] - 1
    for count in levels:
        codes = (count * rng.random(rows) ** 1.6).astype(int)
        table[f"factor{count}"] = pd.Categorical.from_codes(codes, [f"level{code:05}" for code in range(count)])
        z += rng.normal(0, 0.25, count)[codes]
    offset = np.log(rng.uniform(0.2, 1, rows))
    return Problem("poisson", table, rng.poisson(np.exp(z + offset)).astype(float), offset=offset)


def documents(rng: np.random.Generator, rows: int, vocabulary: int, length: int) -> Problem:
    words = ((vocabulary / 8 + 1) ** rng.random(rows * length) * 8 - 8).astype(np.int32)
    places = np.repeat(np.arange(rows, dtype=np.int32), length), words
    X = sparse.csr_matrix((rng.uniform(0.1, 1, len(words)), places), shape=(rows, vocabulary))
    y = response("bernoulli", X @ rng.normal(0, 0.4, vocabulary), rng)
    return Problem("bernoulli", X, y, penalty={"alpha": 1e-5})
