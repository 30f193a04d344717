"""Pricing insurance from a frequency model and a severity model. The data are simulated."""

import numpy as np
import pandas as pd

import symglm

rng = np.random.default_rng(0)
n = 20_000
policies = pd.DataFrame(
    {"age": rng.integers(18, 80, n), "area": rng.choice(["city", "rural", "town"], n), "years": rng.uniform(0.1, 1, n)}
)


def true_rate(rows: pd.DataFrame) -> pd.Series:
    return 0.2 * np.exp(((rows.age - 55) / 40) ** 2) * rows.area.map({"city": 1.0, "rural": 0.6, "town": 0.8})


def true_size(rows: pd.DataFrame) -> pd.Series:
    return 2000 * rows.area.map({"city": 1.0, "rural": 1.3, "town": 1.1})


policies["claims"] = rng.poisson(policies.years * true_rate(policies))
policies["cost"] = rng.gamma(2 * policies.claims, true_size(policies) / 2)

# Claims per year: the time on risk enters as an offset.
frequency = symglm.glm("claims ~ poly(age, 2) + area + offset(log(years))", policies, family="poisson")
print(frequency.summary(), end="\n\n")

# The size of a claim: an average over more claims is more precise, so it gets more weight.
claimed = policies[policies.claims > 0]
severity = symglm.glm("I(cost / claims) ~ area", claimed, family="gamma", link="log", weights="claims")
print(severity.summary(), end="\n\n")

# The cost per year in one model. It is exactly 0 for most policies, which the Tweedie family allows.
direct = symglm.glm(
    "I(cost / years) ~ poly(age, 2) + area", policies, family="tweedie", fixed={"power": 1.5}, weights="years"
)

quotes = pd.DataFrame({"age": [20, 45, 45, 70], "area": ["city", "city", "rural", "town"], "years": 1.0})
quotes["frequency × severity"] = frequency.predict(quotes) * severity.predict(quotes)
quotes["tweedie"] = direct.predict(quotes)
quotes["truth"] = true_rate(quotes) * true_size(quotes)
print("Pure premiums", quotes.round().to_string(index=False), sep="\n")
