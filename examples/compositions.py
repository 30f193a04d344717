"""Dirichlet regression for shares that sum to 1: a lake bed's sand, silt and clay by depth. The data are simulated."""

import numpy as np
import pandas as pd

import symglm

print(symglm.family("dirichlet"))

rng = np.random.default_rng(0)
parts = ["sand", "silt", "clay"]
truth = np.array([[3.5, -0.6], [1.0, 0.4], [-1.0, 0.9]])  # each part's log concentration, in log(depth)
depth = rng.uniform(5, 100, 300)
amounts = rng.gamma(np.exp(truth[:, 0] + np.outer(np.log(depth), truth[:, 1])))
cores = pd.DataFrame(amounts / amounts.sum(axis=1, keepdims=True), columns=parts).assign(depth=depth)

model = symglm.glm("sand + silt + clay ~ log(depth)", cores, family="dirichlet")
print(model.summary(), end="\n\n")
print("The true coefficients are", truth.ravel(), end="\n\n")

depths = pd.Index([10, 30, 90], name="depth")
print("Mean shares", pd.DataFrame(model.predict({"depth": depths}), depths, parts).round(3), sep="\n")
