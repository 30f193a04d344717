"""The functions of a family with any number of classes, which the shapes of z and y tell at run time."""

from collections.abc import Callable

import sympy as sp

from symglm.codegen import analysis, links, public
from symglm.codegen.compose import parameter_functions, predictor_symbols, spans_all_reals
from symglm.codegen.description import Facts
from symglm.codegen.entrywise import OTHERS, TERM, TOTAL, Orders, Summed, summed, with_derivatives
from symglm.codegen.headers import FIXED
from symglm.codegen.links import Link, X, Z
from symglm.codegen.rows import Output, Sheet
from symglm.codegen.stable import Space
from symglm.codegen.writer import Writer
from symglm.errors import SymglmError
from symglm.spelling import Spelling
from symglm.symbolic import points
from symglm.symbolic.form import Form, ValueSet, VectorSet
from symglm.symbolic.logs import exponential
from symglm.symbolic.parse import to_text
from symglm.symbolic.ranges import limit
from symglm.symbolic.sets import assumptions, interval
from symglm.symbolic.tidy import tidy

_SLOPE, _BEND = sp.Symbol("(slope)", real=True), sp.Symbol("(bend)", real=True)
_POSITIVE = interval(sp.S.Zero, sp.oo)
# How far the shares of a composition may be from summing to 1: the rounding of single precision, and no more.
_SIMPLEX_TOLERANCE = "1e-6"


class VectorModule:
    """With a baseline, a(eta + c) = a(eta) + c * total, so eta is shifted to a largest entry of 0 before any use."""

    def __init__(self, form: Form, link: Spelling) -> None:
        density, natural = form.density, form.natural
        assert density.classes is not None and isinstance(density.support, VectorSet)
        if natural is None or natural.log_b is None or len(density.params) != 1:
            raise SymglmError(f"A vector response needs an exponential family with one vector parameter: {form.name}.")
        self.form, self.natural, self.support = form, natural, density.support
        self.baseline, self.count = density.classes.baseline, density.classes.count
        self.y = sp.Symbol(str(density.y), **assumptions(self.support))
        (self.eta,) = predictor_symbols(form, list(natural.eta_sets), "eta")
        self.entries = {natural.eta_symbols[0]: self.eta, density.y[density.classes.index]: self.y}
        self.a = summed(natural.a, self.entries, self.count)
        self.statistic = natural.T[0].xreplace(self.entries)
        self.at = points.sample({**density.fixed, self.eta: natural.eta_sets[0]}, 6)
        self.link = self._chosen(link)
        self.values = self.link.values if self.link else natural.eta_sets[0]
        ((self.z, _),) = predictor_symbols(form, [self.values]).items()
        self.eta_of_z = self._eta_of(self.link.inverse.xreplace({Z: self.z})) if self.link else self.z
        (name,) = map(str, density.params)
        self.spelling: str | dict[str, str] = {name: self.link.spelled(name)} if self.link else "canonical"
        names = {self.y: "y", TOTAL: "total", TERM: "term", OTHERS: "others", _SLOPE: "slope", _BEND: "bend"}
        self.writer = Writer(density.fixed, {**names, self.count: "len(x)"})

    def _eta_of(self, parameter: sp.Expr) -> sp.Expr:
        return self.natural.eta[0].xreplace(dict.fromkeys(self.natural.params_of_eta, parameter))

    def _chosen(self, link: Spelling) -> Link | None:
        """The link on each entry of the parameter; None for the canonical one."""
        ((parameter, values),) = self.form.density.params.items()
        entrywise = isinstance(values, ValueSet) and not self._eta_of(X).has(sp.Indexed)
        if link == "canonical" or (not link and (spans_all_reals(self.form) or not entrywise)):
            return None
        if isinstance(link, str) or not isinstance(values, ValueSet) or not entrywise:
            own = f", or a link for each entry of the parameter, as in {{{str(parameter)!r}: 'log'}}" * entrywise
            raise SymglmError(
                f"The entries of E[y] for {self.form.name} have a fixed sum, so the link {link!r} cannot act on each. "
                f'Use link="canonical"{own or " (for class probabilities, the baseline-category logit)"}.'
            )
        function = parameter_functions(self.form, link or {}).get(parameter, links.default(values).function)
        chosen = links.on_interval(function, values, str(parameter), self.form.density.fixed)
        if chosen.condition is not sp.true:
            raise SymglmError(f"The link {link!r} is not continuous across the values of {parameter}. Choose another.")
        return None if self._eta_of(chosen.inverse) == Z else chosen

    def write(self) -> Facts:
        """Define all the functions in `writer`, and say what they are."""
        fixed, writer = self.form.density.fixed, self.writer
        if self.a.outer.has(self.count) or points.sign(self.a.term, self.at) != 1:
            raise SymglmError(f"Code is generated only where a(eta) holds one sum of positive terms: {self.natural.a}.")
        entry_of_y = ValueSet(sp.S.Zero, self.support.total, *[self.support.kind != "simplex"] * 2, self._step())
        total = Sheet(writer, Space({TOTAL: interval(sp.S.One, sp.oo) if self.baseline else _POSITIVE}, fixed), {})
        outer = with_derivatives(total, "outer", self.a.outer, relative=False)

        def sheet(x: sp.Symbol, values: ValueSet) -> Sheet:
            reach = interval(-sp.oo, sp.S.Zero, high_closed=True) if self.baseline else values
            return Sheet(writer, Space({x: reach}, {self.y: entry_of_y, **fixed}), {x: "x"})

        in_z, in_eta = sheet(self.z, self.values), sheet(self.eta, self.natural.eta_sets[0])
        rows = Orders("loss", in_z, self._at_z(self.a.term), outer, total)
        cumulants = Orders("a", in_eta, self.a.term, outer, total)
        own = self._at_z(self.a.own) - self.eta_of_z * self.statistic
        for define in (self._rows(rows, own), self._cumulants(cumulants)):
            define()
        self._moments(rows)
        start_fits = self._guards()
        self._deviance()
        row_sum = self.support.total if self.support.total in fixed else None
        shaped = "_one_hot" if self.support.kind == "one_hot" else "_response"
        public.sums_over_rows(writer, None, [f"y = {shaped}(y, z.shape[1], len(z){' + 1' * self.baseline})"], row_sum)
        roles = {constant: "row_sum" if constant == row_sum else "required" for constant in fixed}
        return self._facts(own, roles, start_fits, [in_z, total, in_eta])

    def _step(self) -> sp.Expr | None:
        return None if self.support.kind == "simplex" else sp.S.One

    def _at_z(self, expression: sp.Expr) -> sp.Expr:
        return expression.xreplace({self.eta: self.eta_of_z})

    def _opening(self, orders: Orders, array: str = "z") -> list[str]:
        if not self.baseline:
            return ["x = z" if array == "z" else "x = np.asarray(eta, dtype=float)", *orders.summing()]
        shifted = "x, _ = _shifted(z, 1)" if array == "z" else "x, shift = _shifted(np.asarray(eta, dtype=float), 0)"
        return [shifted, *orders.summing()]

    def _added(self, orders: Orders, own: sp.Expr, output: Output) -> tuple[list[str], str]:
        """Statements, and the text of `outer` plus the sum of `own`."""
        sign, product = own.as_coeff_Mul()
        if own == 0:
            return [], "outer"
        if abs(sign) == 1 and set(product.args) == {self.y, self.z} and product.is_Mul:
            return [], f'outer {"+" if sign > 0 else "-"} np.einsum("j...,j...->...", y, x)'
        return orders.entry.compute({"own": orders.stable(output)}), "outer + own.sum(axis=0)"

    def _matrix(self, orders: Orders, diagonal: sp.Expr, kept: str) -> tuple[list[str], str]:
        """Statements, and the text of diag(diagonal) + bend * rise riseᵀ."""
        rise = orders.stable(orders.term[1])
        lines = orders.entry.compute({"rise": rise}) + ["rise = rise + np.zeros_like(x)"] * (not rise.has(TERM, *orders.entry.names))
        lines.append("scaled = bend * rise")
        if self.baseline:
            lines += ["# Each row of the whole matrix sums to 0.", "diagonal = -scaled * _others(rise)"]
        else:
            lines += [*orders.entry.compute({"diagonal": diagonal}), "diagonal = diagonal + scaled * rise"]
        return lines, f"_with_diagonal(scaled[{kept or ':'}, None] * rise{f'[{kept}]' * bool(kept)}, diagonal{f'[{kept}]' * bool(kept)})"

    def _rows(self, orders: Orders, own: sp.Expr) -> Callable[[], None]:
        parts = orders.parts("own", own)
        stretch = self.eta_of_z.diff(self.z) ** 2
        expected = [
            orders.entry.scalar(f"information {name}", self._at_z(part.diff(self.eta, 2)) * stretch, True)
            for name, part in (("own", self.a.own), ("term", self.a.term))
        ]

        exact = summed(self.natural.log_b, self.entries, self.count)
        in_b = [
            orders.entry.scalar(f"log b {name}", part) if part != 0 and not part.has(TOTAL, self.count) else part
            for name, part in (("own", exact.own), ("outer", exact.outer))
        ]

        def define() -> None:
            kept, stable = "1:" * self.baseline, orders.stable
            opening = [public.FLOAT_Y, *self._opening(orders)]
            summing, loss = self._added(orders, own, parts[0])
            gradient = orders.entry.compute({"gradient": stable(parts[1]) + _SLOPE * stable(orders.term[1])})
            first = [line for line in (*summing, *gradient) if line != public.FLOAT_Y]
            results = f"{loss}, gradient{'[1:]' * self.baseline}"
            self.writer.define("row_first_order", [*opening, *orders.outer_values(0, 1), *first, f"return {results}"])
            lines, hessian = self._matrix(orders, stable(parts[2]) + _SLOPE * stable(orders.term[2]), kept)
            second = [*orders.outer_values(0, 1, 2), *first, *lines, f"return {results}, {hessian}"]
            self.writer.define("row_second_order", [*opening, *second])
            diagonal = stable(expected[0]) + _SLOPE * stable(expected[1])
            lines, information = self._matrix(orders, diagonal, kept)
            needed = orders.outer_values(*[1] * (not self.baseline and diagonal.has(_SLOPE)), 2)
            self.writer.define("row_information", [*self._opening(orders), *needed, *lines, f"return {information}"])
            own_b, outer_b = (orders.entry.value(part) if isinstance(part, Output) else part for part in in_b)
            log_b = self._over_y(Summed(own_b, exact.term, outer_b))
            value = f"row_first_order(z, y, {FIXED})[0]"
            self.writer.define("row_loss", [*log_b, f"return {value} - value"] if log_b else [f"return {value}"])

        return define

    def _over_y(self, parts: Summed) -> list[str]:
        """Statements that give the `value` of a function of y; none if it is 0."""
        if parts.own == 0 and parts.outer == 0:
            return []
        names = {self.count: "len(y)"}
        lines = [public.FLOAT_Y]
        if parts.outer.has(TOTAL):
            lines += [*self.writer.assign({"term": parts.term}, names), "total = term.sum(axis=0)"]
        lines += self.writer.assign({"value": parts.outer}, names)
        if parts.own != 0:
            lines += [*self.writer.assign({"own": parts.own}, names), "value = value + own.sum(axis=0)"]
        return lines

    def _cumulants(self, orders: Orders) -> Callable[[], None]:
        parts: list[Output] = orders.parts("own", self.a.own)

        def define() -> None:
            stable, opening = orders.stable, self._opening(orders, "eta")
            unused = [line.replace("x, shift", "x, _") for line in opening]
            summing, value = self._added(orders, self.a.own, parts[0])
            value += f" + {self.writer.text(self.support.total * Z, {Z: 'shift'})}" * self.baseline
            self.writer.define("log_partition", [*opening, *orders.outer_values(0), *summing, f"return {value}"])
            mean = orders.entry.compute({"mean": stable(parts[1]) + _SLOPE * stable(orders.term[1])})
            self.writer.define("mean", [*unused, *orders.outer_values(1), *mean, "return mean"])
            diagonal = stable(parts[2]) + _SLOPE * stable(orders.term[2])
            lines, variance = self._matrix(orders, diagonal, "")
            needed = orders.outer_values(*[1] * (not self.baseline and diagonal.has(_SLOPE)), 2)
            self.writer.define("variance", [*unused, *needed, *lines, f"return {variance}"])

        return define

    def _moments(self, orders: Orders) -> None:
        """E[y] and Var[y] of each entry, and the parameter."""
        own, term, outer, eta = self.a.own, self.a.term, self.a.outer, self.eta
        if self.statistic == self.y:
            mean = own.diff(eta) + outer.diff(TOTAL) * term.diff(eta)
            variance = mean.diff(eta) + mean.diff(TOTAL) * term.diff(eta)
        elif self.statistic == sp.log(self.y):
            # A power of one entry moves its eta, so the moment is a ratio of normalisers.
            def moment(power: int) -> sp.Expr:
                moved = outer.xreplace({TOTAL: TOTAL + term.subs(eta, eta + power) - term})
                return sp.expand_func(exponential(own.subs(eta, eta + power) - own + moved - outer))

            mean, variance = moment(1), moment(2) - moment(1) ** 2
        else:
            raise SymglmError(f"E[y] of a vector response needs y or log(y) as its statistic, not {self.natural.T[0]}.")
        inverse = summed(next(iter(self.natural.params_of_eta.values())), self.entries, self.count)
        # The sum of the other terms keeps its digits where one term is nearly all of the total.
        apart = sp.factor(self._in_term(variance).xreplace({TOTAL: TERM + OTHERS})).subs(TERM + OTHERS, TOTAL)
        if inverse.outer.has(TOTAL) and inverse.term != term:
            raise SymglmError(f"The parameter of {self.form.name} depends on another sum than a(eta) does.")
        for name, value in (("mean", self._in_term(mean)), ("variance", apart), ("parameters", self._in_term(inverse.outer))):
            opening = self._opening(orders)[: None if value.has(TOTAL, OTHERS) else -1]
            lines = ["others = _others(term)"] * value.has(OTHERS) + orders.entry.compute({"value": self._at_z(value)})
            result = "(np.array(value),)" if name == "parameters" else "value"
            self.writer.define(f"row_{name}", [*opening, *lines, f"return {result}"])

    def _in_term(self, expression: sp.Expr) -> sp.Expr:
        eta = analysis.solved(self.a.term, TERM, self.eta, {**self.form.density.fixed, self.eta: self.natural.eta_sets[0]})
        if eta is None:
            raise SymglmError(f"Code is generated only where the term {self.a.term} of a(eta) has an inverse.")
        return sp.factor(expression.xreplace({self.eta: eta}))

    def _matching(self) -> sp.Expr | None:
        """With a baseline E[y] is proportional to term', so this eta, in y, gives the mean y."""
        if not self.baseline or self.a.own != 0:
            return None
        sets = {**self.form.density.fixed, self.eta: self.natural.eta_sets[0]}
        return analysis.solved(self.a.term.diff(self.eta), X, self.eta, sets)

    def _deviance(self) -> None:
        if (eta := self._matching()) is None or self.support.kind == "simplex":
            return
        own = tidy(-eta * X, [])
        at_zero, term = limit(own, X, sp.S.Zero, "+"), self.a.term.xreplace({self.eta: eta}).xreplace({X: self.y})
        own = sp.Piecewise((at_zero, sp.Eq(self.y, 0)), (own.xreplace({X: self.y}), True))
        gap = f"row_first_order(z, y, {FIXED})[0] - value"
        self.writer.define("row_deviance", [*self._over_y(Summed(own, term, self.a.outer)), *public.twice(gap)])

    def _guards(self) -> bool:
        """The tests of membership, the ways to escape and the start. Tells whether that is the intercept-only fit."""
        writer, support = self.writer, self.support
        writer.define("in_domain", [f"return ({public.membership(writer, 'z', self.values)}).all(axis=0)"])
        ends = f"{writer.text(self.values.low)}, {writer.text(self.values.high)}"
        writer.define("predictor_bounds", [f"return (({ends}),)"])
        gap = f"y.sum(axis=0) - {writer.text(support.total)}"
        if support.kind == "simplex":
            test = f"(y > 0).all(axis=0) & (abs({gap}) <= {_SIMPLEX_TOLERANCE})"
        else:
            test = f"((y >= 0) & (y == np.floor(y))).all(axis=0) & ({gap} == 0)"
        writer.define("in_support", [public.FLOAT_Y, f"return {test}"])
        public.in_sets(writer, self.form.density.fixed)
        classes = "len(y) - 1" if self.baseline else "len(y)"
        if self.baseline and self.statistic == self.y and support.kind != "simplex":
            writer.define("escape_constraints", ["return _ranking_constraints(np.asarray(y) > 0)"])
        else:
            both = "np.concatenate([units, -units]), np.ones((2 * len(units), y.shape[1]), dtype=bool)"
            writer.define("escape_constraints", [f"units = np.eye({classes})", f"return {both}"])
        if (eta := self._matching()) is None:
            low, high = (f"np.{f}({writer.text(end)})" for f, end in (("max", self.values.low), ("min", self.values.high)))
            writer.define("start", [f"return np.full({classes}, _inside(0.0, {low}, {high}), dtype=float)"])
            return False
        body = [
            "shares = _average(y, weights)",
            "# A class that never occurs has no finite fit.",
            "shares = np.where(shares > 0, shares, shares[shares > 0].min(initial=1.0) / 10)",
            f"eta = {writer.text(eta, {X: 'shares'})}",
        ]
        writer.define("start", [*body, "return eta[1:] - eta[0]"])
        return True

    def _facts(self, own: sp.Expr, roles: dict[sp.Symbol, str], start_fits: bool, sheets: list[Sheet]) -> Facts:
        (parameter,) = self.natural.params_of_eta
        side = self.link.applied(str(parameter)) if self.link else to_text(self.natural.eta[0])
        info = {
            "link": f"{side} = {self.z}[k]",
            "predictors": (),
            "response": self.support.kind,
            "baseline": self.baseline,
            "unrestricted": (self.values.low, self.values.high) == (-sp.oo, sp.oo),
            "convex": not self.eta_of_z.diff(self.z).has(self.z),
            "quadratic": False,
            "start_fits": start_fits,
        }
        record = {"predictors": [self.z.name], "inverse_link": None, "eta": [to_text(self.eta_of_z)], "estimated": {}}
        formulas = [("own", own), ("term", self._at_z(self.a.term)), ("outer", self.a.outer)]
        notes = [
            "Less log b, the loss is outer + sum(own), where total = sum(term) and both sums run over the classes."
            + " The first class has z = 0 and no coefficients." * self.baseline
            + " The accuracy of these parts is measured one by one."
        ]
        return Facts(self.spelling, info, record, roles, formulas, sheets, notes)
