"""The functions of a family with any number of classes, which the shapes of z and y tell at run time."""

from typing import Any

import sympy as sp

from symglm.codegen import analysis, links, public
from symglm.codegen.compose import parameter_functions, predictor_symbols, spans_all_reals
from symglm.codegen.description import Facts
from symglm.codegen.entrywise import NAMES, OTHERS, TERM, TOTAL, Orders, Summed, summed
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

_POSITIVE = interval(sp.S.Zero, sp.oo)
# How far the shares of a composition may be from summing to 1: the rounding of single precision, and no more.
_SIMPLEX_TOLERANCE = "1e-6"


class VectorModule:
    """Resolves the link when it is made; `write` then defines the functions."""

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
        self.log_b = summed(natural.log_b, self.entries, self.count)
        self.sets = {**density.fixed, self.eta: natural.eta_sets[0]}
        self.link = self._chosen(link)
        self.values = self.link.values if self.link else natural.eta_sets[0]
        ((self.z, _),) = predictor_symbols(form, [self.values]).items()
        self.eta_of_z = self._eta_of(self.link.inverse.xreplace({Z: self.z})) if self.link else self.z
        (name,) = map(str, density.params)
        self.spelling: str | dict[str, str] = {name: self.link.spelled(name)} if self.link else "canonical"
        self.writer = Writer(density.fixed, {**NAMES, self.y: "y", self.count: "len(x)"})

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
        if self.a.outer.has(self.count) or points.sign(self.a.term, points.sample(self.sets, 6)) != 1:
            raise SymglmError(f"Code is generated only where a(eta) holds one sum of positive terms: {self.natural.a}.")
        total = Sheet(writer, Space({TOTAL: interval(sp.S.One, sp.oo) if self.baseline else _POSITIVE}, fixed), {})
        own = self._at_z(self.a.own) - self.eta_of_z * self.statistic
        loss = Summed(own, self._at_z(self.a.term), self.a.outer)
        rows = Orders("loss", loss, self._sheet(self.z, self.values), total, self.baseline)
        cumulants = Orders("a", self.a, self._sheet(self.eta, self.natural.eta_sets[0]), total, self.baseline)
        self._rows(rows)
        self._cumulants(cumulants)
        self._moments(rows)
        start_fits = self._guards()
        self._deviance()
        row_sum = self.support.total if self.support.total in fixed else None
        shaped = "_one_hot" if self.support.kind == "one_hot" else "_response"
        public.sums_over_rows(writer, None, [f"y = {shaped}(y, z.shape[1], len(z){' + 1' * self.baseline})"], row_sum)
        roles = {constant: "row_sum" if constant == row_sum else "required" for constant in fixed}
        return self._facts(loss, roles, start_fits, [rows.entry, total, cumulants.entry])

    def _sheet(self, x: sp.Symbol, values: ValueSet) -> Sheet:
        discrete = self.support.kind != "simplex"
        entry_of_y = ValueSet(sp.S.Zero, self.support.total, discrete, discrete, sp.S.One if discrete else None)
        others = {self.y: entry_of_y, **self.form.density.fixed, **({} if self.baseline else {OTHERS: _POSITIVE})}
        reach = interval(-sp.oo, sp.S.Zero, high_closed=True) if self.baseline else values
        return Sheet(self.writer, Space({x: reach}, others), {x: "x"})

    def _at_z(self, expression: sp.Expr) -> sp.Expr:
        return expression.xreplace({self.eta: self.eta_of_z})

    def _rows(self, orders: Orders) -> None:
        define, pinned = self.writer.define, int(self.baseline)
        observed = orders.diagonal("hessian", orders.parts.bend(self.z))
        expected = orders.diagonal("information", self._at_z(self.a.bend(self.eta)) * self.eta_of_z.diff(self.z) ** 2)
        in_b = [
            part if part == 0 or part.has(TOTAL, self.count) else orders.entry.scalar(f"log b {name}", part)
            for name, part in (("own", self.log_b.own), ("outer", self.log_b.outer))
        ]
        summing, loss = orders.value()
        first, results = [*summing, *orders.gradient("gradient")], f"{loss}, gradient{'[1:]' * pinned}"
        define("row_first_order", [public.FLOAT_Y, *orders.opening("z", pinned, 0, 1), *first, f"return {results}"])
        lines, hessian = orders.matrix(observed, pinned)
        opening = [public.FLOAT_Y, *orders.opening("z", pinned, 0, 1, 2)]
        define("row_second_order", [*opening, *first, *lines, f"return {results}, {hessian}"])
        lines, information = orders.matrix(expected, pinned)
        define("row_information", [*orders.opening("z", pinned, 2), *lines, f"return {information}"])
        own, outer = (orders.entry.value(part) if isinstance(part, Output) else part for part in in_b)
        lines = self._over_y(Summed(own, self.log_b.term, outer))
        define("row_loss", [*lines, f"return row_first_order(z, y, {FIXED})[0]" + " - value" * bool(lines)])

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

    def _cumulants(self, orders: Orders) -> None:
        define, eta = self.writer.define, "np.asarray(eta, dtype=float)"
        diagonal = orders.diagonal("variance", self.a.bend(self.eta))
        lines, value = orders.value()
        value += f" + {self.writer.text(self.support.total * Z, {Z: 'shift'})}" * self.baseline
        define("log_partition", [*orders.opening(eta, 0, 0, shift="shift"), *lines, f"return {value}"])
        define("mean", [*orders.opening(eta, 0, 1), *orders.gradient("mean"), "return mean"])
        lines, variance = orders.matrix(diagonal, 0)
        define("variance", [*orders.opening(eta, 0, 2), *lines, f"return {variance}"])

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
        for name, value in (("mean", mean), ("variance", apart), ("parameters", inverse.outer)):
            value = self._in_term(value)
            opening = orders.opening("z", int(self.baseline))[: None if value.has(TOTAL) else -1]
            lines = ["others = _others(term)"] * value.has(OTHERS) + orders.compute({"value": value})
            result = "(np.array(value),)" if name == "parameters" else "value"
            self.writer.define(f"row_{name}", [*opening, *lines, f"return {result}"])

    def _in_term(self, expression: sp.Expr) -> sp.Expr:
        if not expression.has(self.eta):
            return expression
        if (eta := analysis.solved(self.a.term, TERM, self.eta, self.sets)) is None:
            raise SymglmError(f"Code is generated only where the term {self.a.term} of a(eta) has an inverse.")
        return sp.factor(expression.xreplace({self.eta: eta}))

    def _matching(self) -> sp.Expr | None:
        """With a baseline E[y] is proportional to term', so this eta, in y, gives the mean y."""
        if not self.baseline or self.a.own != 0:
            return None
        return analysis.solved(self.a.term.diff(self.eta), X, self.eta, self.sets)

    def _deviance(self) -> None:
        if (eta := self._matching()) is None or self.support.kind == "simplex":
            return
        own = -eta * X
        at_zero, term = limit(own, X, sp.S.Zero, "+"), self.a.term.xreplace({self.eta: eta}).xreplace({X: self.y})
        own = sp.Piecewise((at_zero, sp.Eq(self.y, 0)), (own.xreplace({X: self.y}), True))
        gap = f"row_first_order(z, y, {FIXED})[0] - value"
        ending = ["# Only rounding can make it negative.", f"return np.maximum(2 * ({gap}), 0.0)"]
        self.writer.define("row_deviance", [*self._over_y(Summed(own, term, self.a.outer)), *ending])

    def _guards(self) -> bool:
        """The tests of membership, the ways to escape and the start. Tells whether that is the intercept-only fit."""
        writer, support = self.writer, self.support
        writer.define("in_domain", [f"return np.logical_and.reduce({public.membership(writer, 'z', self.values)})"])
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
            inside = f"_inside(0.0, {public.tightest_ends(writer, self.values)})"
            writer.define("start", [f"return np.full({classes}, {inside}, dtype=float)"])
            return False
        body = [
            "shares = _average(y, weights)",
            "# A class that never occurs has no finite fit.",
            "shares = np.where(shares > 0, shares, shares[shares > 0].min(initial=1.0) / 10)",
            f"eta = {writer.text(eta, {X: 'shares'})}",
        ]
        writer.define("start", [*body, "return eta[1:] - eta[0]"])
        return True

    def _facts(self, loss: Summed, roles: dict[sp.Symbol, str], start_fits: bool, sheets: list[Sheet]) -> Facts:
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
        record: dict[str, Any] = {"predictors": [self.z.name], "inverse_link": None, "estimated": {}}
        record["eta"] = [to_text(self.eta_of_z)]
        formulas = [("own", loss.own), ("term", loss.term), ("outer", loss.outer.xreplace({TOTAL: sp.Symbol("total")}))]
        notes = [
            "Less log b, the loss is outer + sum(own), where total = sum(term) and both sums run over the classes."
            + " The first class has z = 0 and no coefficients." * self.baseline
            + " The accuracy of these parts is measured one by one."
        ]
        return Facts(self.spelling, info, record, roles, formulas, sheets, notes)
