"""Softmax regression, derived from the categorical density with any number of classes. The data are simulated."""

import numpy as np

import symglm

choice = symglm.derive("prod(p[k]^y[k])", support="one_hot(K)", params={"p": "simplex(K)"}, name="choice")
print(choice)

# How people travel, by distance. The first class in sorted order is the baseline.
rng = np.random.default_rng(0)
modes = np.array(["bike", "car", "train"])
truth = np.array([[-1.5, 0.3], [-3.0, 0.4]])
km = rng.gamma(2, 4, 3000)
utility = np.column_stack([np.zeros(3000), truth[:, 0] + np.outer(km, truth[:, 1])])
trips = {"km": km, "mode": modes[np.argmax(utility + rng.gumbel(size=(3000, 3)), axis=1)]}

model = symglm.glm("mode ~ km", trips, family=choice)
print(model.summary(), end="\n\n")
print("The true coefficients are", truth.ravel(), end="\n\n")

new = {"km": [1, 8, 30]}
for distance, shares, likeliest in zip(new["km"], model.predict(new), model.predict(new, "class"), strict=True):
    listed = ", ".join(f"{mode} {share:4.0%}" for mode, share in zip(modes, shares, strict=True))
    print(f"{distance:3} km: {listed}; most likely {likeliest}")
