"""The header and the summary of each function that a module may have."""

# Marks for what only the finished module can tell: how the constants are passed on, and the name of the weights.
FIXED = "_fixed_"
WEIGHTS = "_weights_"

_ROWS = "(z: Array, y: Array)"
_DATA = f"(theta: ArrayLike, X: ArrayLike, y: ArrayLike, {WEIGHTS}: ArrayLike | None = None)"
_TWO, _THREE = "tuple[Array, Array]", "tuple[Array, Array, Array]"

# In the order in which they are emitted.
HEADERS = {
    "loss": (f"{_DATA} -> float", "The sum of `row_loss`; inf outside the domain. theta goes predictor by predictor."),
    "gradient": (f"{_DATA} -> Array", "The derivative of `loss` in theta."),
    "hessian": (f"{_DATA} -> Array", "The second derivative of `loss` in theta."),
    "predict": ("(theta: ArrayLike, X: ArrayLike) -> Array", "E[y] for each row of X."),
    "log_partition": ("(eta: Any) -> Array", "a(eta). Several natural parameters go along the first axis."),
    "mean": ("(eta: Any) -> Array", "E[T], the derivative of a."),
    "variance": ("(eta: Any) -> Array", "Cov[T], the second derivative of a."),
    "row_loss": (f"{_ROWS} -> Array", "Each row's negative log density, or half its deviance if there is no b(y)."),
    "row_first_order": (f"{_ROWS} -> {_TWO}", "The loss, up to terms that are free of z, and its gradient in z."),
    "row_second_order": (f"{_ROWS} -> {_THREE}", "As `row_first_order`, with the Hessian in z."),
    "row_information": ("(z: Array) -> Array", "The expected Hessian in z."),
    "row_information_slope": ("(z: Array) -> Array", "The derivative of the information in z."),
    "row_deviance": (f"{_ROWS} -> Array", "Twice the loss above the lowest that the family allows for this y."),
    "row_mean": ("(z: Array) -> Array", "E[y]; not finite where there is none."),
    "row_variance": ("(z: Array) -> Array", "Var[y]; not finite where there is none."),
    "row_parameters": ("(z: Array) -> tuple[Array, ...]", "The declared parameters."),
    "joint_first_order": (f"{_ROWS} -> {_TWO}", "`row_first_order` with the estimated constants as last predictors."),
    "joint_second_order": (
        f"{_ROWS} -> {_THREE}",
        "`row_second_order` with the estimated constants as last predictors.",
    ),
    "constants_of_predictors": ("(u: Array) -> tuple[Array, ...]", "The estimated constants, from their predictors."),
    "predictors_of_constants": ("(*values: Any) -> tuple[Any, ...]", "The inverse of `constants_of_predictors`."),
    "dispersion_of": ("(value: Constant) -> Any", "The dispersion, from the constant that sets it."),
    "constant_of": ("(dispersion: Constant) -> Any", "The inverse of `dispersion_of`."),
    "in_domain": ("(z: Array) -> Mask", "Which rows' predictors give a distribution."),
    "predictor_bounds": ("() -> tuple[tuple[Any, Any], ...]", "The open interval of each predictor."),
    "in_support": ("(y: Array) -> Mask", "Which rows' responses are possible."),
    "support_grid": ("() -> tuple[Any, Any, float]", "The support's ends, and its step; 0 if it is continuous."),
    "in_sets": ("(**fixed: Any) -> dict[str, Mask]", "For each constant given, which values lie in its declared set."),
    "start": ("(y: Array, weights: Array | None) -> Array", "Predictors inside the domain to start a fit from."),
    "escape_constraints": (
        "(y: Array) -> tuple[Array, Mask]",
        "A and `applies`: row i's loss never rises along d if A[j] @ d >= 0 for each j with applies[j, i].",
    ),
    "_lowest_loss": ("(y: Array) -> Array", "The least that the loss of `row_first_order` can be under any link."),
    "_saturated_loss": ("(y: Array) -> Array", "The least that `row_loss` can be, for a huge count."),
    "_link": ("(parameters: Array) -> Array", "The predictors, from the declared parameters."),
    "_terms_in_eta": ("(y: Any, z: Array) -> tuple[Any, ...]", "log(b) + eta*T at eta = z, then T."),
    "_terms_in_z": ("(y: Any, z: Array) -> tuple[Any, ...]", "log(b) + eta*T, then its derivatives in z."),
    "_joint_terms": ("(y: Any, z: Array) -> tuple[Any, ...]", "As `_terms_in_z`, for the joint predictors."),
    "_terms_of_b": (
        "(y: Any, z: Array) -> tuple[Any, ...]",
        "The log of term y of the total in b, for the response z[0].",
    ),
    "_terms_of_y": ("(y: Any, z: Array) -> tuple[Any, ...]", "The log density, up to terms that are free of y, and y."),
}
