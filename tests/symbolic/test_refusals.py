import pytest

import symglm
from symglm import CurvedFamilyError, NotExponentialFamilyError, NotNormalizedError, ParseError, SymglmError

POSITIVE, REAL, UNIT = "(0, oo)", "(-oo, oo)", "(0, 1)"


@pytest.mark.parametrize(
    ("arguments", "kind", "words"),
    [
        (("exp(-Abs(y - m))/2", REAL, {"m": REAL}), NotExponentialFamilyError, ["Abs(m - y)", "likelihood"]),
        (("1/t", "(0, t)", {"t": POSITIVE}), NotExponentialFamilyError, ["(0, t) depends on the parameter t"]),
        (("1/t if y < t else 0", POSITIVE, {"t": POSITIVE}), NotExponentialFamilyError, ["support depends"]),
        (("exp(-(y - t)^2/(2*t^2))/sqrt(2*pi*t^2)", REAL, {"t": POSITIVE}), CurvedFamilyError, ["y, y**2"]),
        (("exp(-(y - m)^2/2)", REAL, {"m": REAL}), NotNormalizedError, ["2.506628", "normalize=True"]),
        (("2*p^y*(1 - p)^(1 - y)", "{0, 1}", {"p": UNIT}), NotNormalizedError, ["sums to 2.0"]),
        (("p^y*(1 - p)^(1 - y)", "{0, 1}", {"p": POSITIVE}), NotNormalizedError, ["density is -", "narrow"]),
        (("r*exp(-r*y) if y > 0 else 0", REAL, {"r": POSITIVE}), SymglmError, ["density is 0", "narrow the support"]),
        (("a*b*exp(-a*b*y)", POSITIVE, {"a": POSITIVE, "b": POSITIVE}), SymglmError, ["cannot determine a, b"]),
        (("s^2*exp(-s^2*y)", POSITIVE, {"s": REAL}), SymglmError, ["narrow"]),
        (("exp(-y)", POSITIVE, {"r": POSITIVE}), SymglmError, ["r does not occur"]),
        (("n*y^(n - 1)", UNIT, {"n": "{1, 2, ...}"}), NotExponentialFamilyError, ["needs an interval", "fixed"]),
        (("r*exp(-r*y)", POSITIVE, {"r": POSITIVE}, {"r": POSITIVE}), ParseError, ["declared twice"]),
        (("r*exp(-r*y)", POSITIVE, {"r": POSITIVE}, {"n": 5}), ParseError, ["set of its possible values"]),
        (("y", POSITIVE, {"y": POSITIVE}), ParseError, ["y is the response"]),
        (("y", POSITIVE, {"a b": POSITIVE}), ParseError, ["cannot be a name"]),
        (("y", POSITIVE, {"a": "(0, b)", "b": "(a, 1)"}), ParseError, ["circle"]),
        (("r*exp(-r*y)", None, {"r": POSITIVE}), ParseError, ["support is missing"]),
        (("prod(p[k]^y[k])", "counts(K, 2)", {"p": "simplex(K)"}), NotNormalizedError, ["K = 3"]),
        (("prod(p^y[k])", "one_hot(K)", {"p": UNIT}), SymglmError, ["is a vector"]),
        (("p[k]^y[k]", "one_hot(K)", {"p": "simplex(K)"}), SymglmError, ["sum(...) or prod(...)"]),
    ],
)
def test_a_refusal_names_its_cause(arguments, kind, words):
    with pytest.raises(SymglmError) as caught:
        symglm.derive(*arguments)
    assert type(caught.value) is kind
    assert all(word in str(caught.value) for word in words), caught.value


def test_a_kernel_that_never_converges():
    with pytest.raises(NotNormalizedError, match="infinity"):
        symglm.derive("exp(t*y)", REAL, {"t": REAL}, normalize=True)


def test_a_likelihood_must_be_normalised_and_has_no_form():
    with pytest.raises(NotNormalizedError, match=r"3\.14159"):
        symglm.likelihood("1/(1 + (y - m)^2)", REAL, {"m": REAL})
    cauchy = symglm.likelihood("1/(pi*(1 + (y - m)^2))", REAL, {"m": REAL})
    with pytest.raises(NotExponentialFamilyError, match="general likelihood"):
        _ = cauchy.a
