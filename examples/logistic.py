"""Logistic regression, derived from the Bernoulli density. The data are simulated."""

import numpy as np

import symglm

bernoulli = symglm.derive("p^y * (1 - p)^(1 - y)", support="{0, 1}", params={"p": "(0, 1)"}, name="coin")
print(bernoulli.explain())
print(bernoulli.verify(), end="\n\n")

rng = np.random.default_rng(0)
truth = np.array([-0.5, 1.0, -2.0])
X = rng.normal(size=(2000, 2))
y = rng.random(2000) < 1 / (1 + np.exp(-truth[0] - X @ truth[1:]))

model = symglm.fit(X, y, family=bernoulli)
print(model.summary(), end="\n\n")
print("The true coefficients are", truth)

# The derived update rule, theta += α (y − mu) x, reaches the same optimum as Newton's method.
descent = symglm.fit(X, y, family=bernoulli, solver="gd")
gap = np.abs(descent.coef - model.coef).max()
print(f"Gradient descent ends within {gap:.0e} of Newton's method, after {len(descent.history) - 1} iterations.")
print("P(y = 1) at x = (1, 0) and (0, 1):", model.predict([[1, 0], [0, 1]]).round(3))
