"""A new count family from scratch: Conway–Maxwell–Poisson, given only up to its normaliser. The data are simulated."""

import numpy as np
from scipy.special import gammaln, softmax

import symglm

# nu = 1 is Poisson's distribution, and a larger nu gives counts that vary less. The normaliser has no closed form.
family = symglm.derive(
    "lam^y / factorial(y)^nu",
    support="{0, 1, ...}",
    params={"lam": "(0, oo)", "nu": "(0, oo)"},
    normalize=True,
    name="conway_maxwell_poisson",
)
print(f"eta = {family.eta}\nT = {family.T}\na = {family.a}\n")
print(family.verify(), end="\n\n")

# Clutch sizes, which are more regular than Poisson counts: log(lam) = 3 + 0.5 food, and nu = 2.5.
rng = np.random.default_rng(0)
truth = np.array([3.0, 0.5, np.log(2.5)])
food, sizes = rng.normal(size=600), np.arange(40)
chances = softmax(np.outer(truth[0] + truth[1] * food, sizes) - np.exp(truth[2]) * gammaln(sizes + 1), axis=1)
nests = {"food": food, "eggs": rng.multinomial(1, chances).argmax(axis=1)}

model = symglm.glm("eggs ~ food", nests, family=family)
print(model.summary(), end="\n\n")
print("The true coefficients are", truth.round(3))

poisson = symglm.glm("eggs ~ food", nests, family="poisson")
print(f"AIC: {model.aic:.1f}, against {poisson.aic:.1f} for Poisson's.")
average = {"food": [0.0]}
print(f"With average food: mean {model.predict(average)[0]:.2f}, variance {model.predict(average, 'variance')[0]:.2f}.")
