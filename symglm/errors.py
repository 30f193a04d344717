"""Everything that symglm raises about its input. Any other exception is a bug."""


class SymglmError(ValueError):
    """The base of all of symglm's errors."""


class ParseError(SymglmError):
    """An expression, set, formula or family file cannot be read."""


class NotExponentialFamilyError(SymglmError):
    """The density has no form b(y) exp(η·T(y) − a(η))."""


class CurvedFamilyError(NotExponentialFamilyError):
    """The density has more sufficient statistics than parameters."""


class NotNormalizedError(SymglmError):
    """The density does not sum or integrate to 1."""


class DataError(SymglmError):
    """The data do not suit the model."""


class SeparationError(SymglmError):
    """The likelihood keeps rising as some coefficients run to infinity."""


class ConvergenceError(SymglmError):
    """The solver stopped short of an interior optimum."""
