"""Draws of a vector response, whose K entries have a fixed total.

A multinomial or Dirichlet with the row's own moments is proposed. Where the row's density turns out to be that of the
proposal, the draw is exact. Any other row goes on from there with a Markov chain that moves mass between two entries.
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from scipy import special, stats

from symglm.kernels.contract import Array, Mask
from symglm.kernels.distribution.rows import Index, Rows

_TINY = float(np.finfo(float).tiny)
_PROBES = 3
_UPDATES = 30  # of each entry
_WINDOW = 60.0  # of a slice on the simplex, in log odds

Proposal = Callable[[], tuple[Array, Array, Array]]  # a draw, its log density, and the size of that sum's terms


def draw(rows: Rows, owner: Index, rng: np.random.Generator) -> Array:
    """One response from the distribution of each `owner`, (K, n)."""
    info = rows.module.INFO
    if info["response"] == "one_hot":
        classes = np.eye(len(rows.z) + info["baseline"])
        logs = np.array([rows.log_density(np.repeat(one[:, None], len(rows), axis=1)) for one in classes])[:, owner]
        return classes[:, (logs + rng.gumbel(size=logs.shape)).argmax(axis=0)]
    mean, variance = (moment[:, owner] for moment in rows.moments())
    rows = rows.take(owner)
    discrete = info["response"] == "counts"
    propose = _multinomial(mean, rng) if discrete else _dirichlet(mean, variance, rng)
    exact = np.ones(len(rows), bool)
    for _ in range(_PROBES):
        y, log_density, size = propose()
        exact &= np.abs(rows.log_density(y) - log_density) <= 1e-9 + 1e-12 * size
    y = propose()[0]
    if not exact.all():
        y[:, ~exact] = _Chain(rows.take(~exact), y[:, ~exact], discrete, rng).run()
    return y


def _multinomial(mean: Array, rng: np.random.Generator) -> Proposal:
    total, shares = np.round(mean.sum(axis=0)), mean / np.maximum(mean.sum(axis=0), _TINY)

    def propose() -> tuple[Array, Array, Array]:
        y = rng.multinomial(total.astype(np.int64), shares.T).T.astype(float)
        terms = np.vstack([special.gammaln(total + 1), special.xlogy(y, shares), -special.gammaln(y + 1)])
        return y, terms.sum(axis=0), np.abs(terms).sum(axis=0)

    return propose


def _dirichlet(mean: Array, variance: Array, rng: np.random.Generator) -> Proposal:
    total = mean.sum(axis=0)
    shares = mean / total
    least = shares.argmin(axis=0), np.arange(len(total))  # 1 - share is accurate there
    precision = shares[least] * (1 - shares[least]) * total**2 / variance[least] - 1
    alpha = shares * np.where(np.isfinite(precision) & (precision > 0), precision, len(mean))

    def propose() -> tuple[Array, Array, Array]:
        point = np.maximum(special.softmax(stats.loggamma.rvs(alpha, random_state=rng), axis=0), _TINY)
        normaliser = special.gammaln(alpha.sum(axis=0)) - (len(alpha) - 1) * np.log(total)
        terms = np.vstack([normaliser, (alpha - 1) * np.log(point), -special.gammaln(alpha)])
        return total * point, terms.sum(axis=0), np.abs(terms).sum(axis=0)

    return propose


class _Chain:
    """Slice sampling of how two entries divide their sum, and swaps, which jump between the corners."""

    def __init__(self, rows: Rows, y: Array, discrete: bool, rng: np.random.Generator) -> None:
        self.rows, self.y, self.discrete, self.rng = rows, y, discrete, rng
        self.log_density = rows.log_density(y)

    def run(self) -> Array:
        count = len(self.y)
        pairs = np.array(list(combinations(range(count), 2)))
        rounds = -(-_UPDATES * count // len(pairs))
        for i, j in self.rng.permutation(np.tile(pairs, (rounds, 1)))[: _UPDATES * count]:
            self._slice(i, j)
            everyone = np.arange(len(self.rows))
            level = self.log_density - self.rng.exponential(size=len(everyone))
            # Only half of the rows try, or a symmetric density would swap every time.
            level[self.rng.random(len(everyone)) < 0.5] = np.inf
            self._try(everyone, (i, j), self.y[[j, i]], level)
        return self.y

    def _slice(self, i: int, j: int) -> None:
        pair = self.y[[i, j]]
        total = pair.sum(axis=0)
        level = self.log_density - self.rng.exponential(size=len(total))
        if self.discrete:
            now = pair[0] + self.rng.random(len(total))
            low, high = np.zeros_like(total), total + 1
        else:
            level += np.log(pair).sum(axis=0)
            now = np.log(pair[0]) - np.log(pair[1])
            low = now - _WINDOW * self.rng.random(len(total))
            high = low + _WINDOW
        waiting = np.arange(len(total))
        while len(waiting):
            x = self.rng.uniform(low[waiting], high[waiting])
            if self.discrete:
                proposal, jacobian = np.array([np.floor(x), total[waiting] - np.floor(x)]), 0.0
            else:
                proposal = total[waiting] * special.expit([x, -x])
                jacobian = np.log(proposal).sum(axis=0)
            moved = self._try(waiting, (i, j), proposal, level[waiting] - jacobian)
            below = x < now[waiting]
            low[waiting[below]], high[waiting[~below]] = x[below], x[~below]
            waiting = waiting[~moved & (high[waiting] - low[waiting] > 1e-12 * (1 + np.abs(x)))]

    def _try(self, which: Index, entries: tuple[int, int], values: Array, level: Array) -> Mask:
        """Move the rows whose log density, with these values of the two entries, exceeds `level`."""
        y = self.y[:, which]
        y[list(entries)] = values
        log_density = self.rows.take(which).log_density(y)
        moved = log_density > level
        self.y[:, which[moved]], self.log_density[which[moved]] = y[:, moved], log_density[moved]
        return moved
