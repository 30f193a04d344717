"""The row-wise functions of a family with a scalar response."""

from collections.abc import Callable, Mapping

import sympy as sp

from symglm.codegen import analysis, guards, links, numeric, public, shape
from symglm.codegen.compose import Composition, predictor_symbols
from symglm.codegen.description import Facts, scalar_facts
from symglm.codegen.expectations import Moment
from symglm.codegen.headers import FIXED
from symglm.codegen.loss import derivatives, exponent_of, loss_of, lowest, offset, split, with_vanishing_powers
from symglm.codegen.roles import PHI, roles_of
from symglm.codegen.rows import Output, Sheet
from symglm.codegen.stable import Space
from symglm.codegen.staged import Staged
from symglm.codegen.writer import Writer
from symglm.symbolic import points
from symglm.symbolic.form import ValueSet
from symglm.symbolic.implicit import Inverse
from symglm.symbolic.sets import REALS, Sets, interval

_MOMENTS = ("mean of y", "variance of y")
_HUGE_COUNTS = interval(sp.Integer(10**7), sp.Integer(10**15))


class ScalarModule:
    """Asks for every quantity when it is made, as stabilising needs them all at once; `write` lays them out."""

    def __init__(self, model: Composition) -> None:
        self.model, self.family = model, model.family
        self.loss = loss_of(model)
        self.least = lowest(model, self.loss)
        self.roles = roles_of(model, self.loss)
        self.writer = Writer(self.family.fixed, {self.family.y: "y"})
        self.held = numeric.total_in_b(model, self.writer, self.loss.free)
        self.sheets: list[Sheet] = []
        self.rows = self._sheet(model.predictors, self.family.fixed, model.condition)
        self.later: list[Callable[[], None]] = []
        self.hessian: list[list[sp.Expr]] | None = None
        if self.family.numeric:
            self._numeric_orders()
        else:
            self._closed_orders()
        self._response_moments()
        self.parameters = [
            self.rows.scalar(f"parameter {name}", value, True, f"parameter{place + 1}")
            for place, (name, value) in enumerate(model.params.items())
            if not value.has(Inverse)
        ]
        self._cumulants()
        self._information_slope()

    def write(self) -> Facts:
        """Define all the functions in `writer`, and say what they are."""
        model, writer = self.model, self.writer
        estimated = self._joint()
        for define in self.later:
            define()
        lines, results = self.rows.lines(self.parameters)
        results += [writer.text(value, self.rows.names) for value in model.params.values() if value.has(Inverse)]
        writer.define("row_parameters", [*lines, f"return ({', '.join(results)}{',' * (len(results) == 1)})"])
        self._dispersion()
        public.sums_over_rows(writer, len(model.z), ["y = _response(y, z.shape[1])"])
        start_fits = guards.write(model, self.rows)
        only = self.hessian[0][0] if self.hessian and len(model.z) == 1 else None
        flags = {
            "convex": shape.is_convex(model, only),
            "quadratic": self.hessian is not None and not sp.Tuple(*sp.flatten(self.hessian)).has(*model.z),
            "start_fits": start_fits,
        }
        return scalar_facts(model, self.loss, self.roles, estimated, flags, self.sheets)

    def unfit(self) -> set[str]:
        """What to total instead, as its closed form fails at ordinary values: at a 0/0, or outside SciPy's domain."""
        model, family, stable = self.model, self.family, self.rows.stabilized().quantities
        origin = model.points[0] | dict.fromkeys(model.z, sp.S.Zero)  # where fits start
        usual = [*model.points, origin] if points.inside(model.predictors, origin) else model.points
        failing = {
            name.partition("[")[0]
            for name, quantity in stable.items()
            for box in quantity.holes
            for point in usual
            if all(low < point.get(symbol, low) < high for symbol, (low, high) in box.items())
        }
        exact = {name: quantity.expression for name, quantity in self.rows.quantities.items()}
        failing |= {name for name in (*_MOMENTS, "loss") if name in exact and shape.has_gap(model, exact[name])}
        wanted: set[str] = set()
        if family.support.step is None and family.support.discrete:
            return wanted
        if family.closed and family.closed.log_b is not None and failing & {"loss", "gradient", "hessian"}:
            wanted.add("a")
        if family.density.expression is not None and not family.y_is_statistic:
            wanted |= {"moments" for name in _MOMENTS if name in failing}
        return wanted

    def _sheet(self, predictors: Sets, fixed: Sets, condition: sp.Basic, array: str = "z") -> Sheet:
        whole = array == "eta" and len(predictors) == 1
        names = {symbol: array if whole else f"{array}[{place}]" for place, symbol in enumerate(predictors)}
        space = Space(predictors, {self.family.y: self.family.support, **fixed}, condition)
        rows = f"{array}.shape" if whole else f"{array}.shape[1:]"
        self.sheets.append(Sheet(self.writer, space, {**names, self.family.y: "y"}, rows, held=self.held))
        return self.sheets[-1]

    def _returns(self, name: str, *outputs: Output) -> None:
        self.later.append(lambda: self.writer.define(name, self.rows.body(*outputs)))

    def _closed_orders(self) -> None:
        model, family, rows = self.model, self.family, self.rows
        if family.density.variance is None:
            gradient, self.hessian = derivatives(with_vanishing_powers(self.loss.varying, family, model.z), model.z)
        else:
            # Straight from V, the score has no special cases.
            (mean,), (z,) = model.params.values(), model.z
            slope = sp.S.One if model.canonical else mean.diff(z) / model.at_z(family.density.variance)
            score = analysis.with_plain_exponents(mean * slope) - family.y * analysis.with_plain_exponents(slope)
            gradient = [score]
            self.hessian = [[gradient[0].diff(z)]]
        value = rows.scalar("loss", self.loss.varying)
        orders = value, rows.vector("gradient", gradient), rows.matrix("hessian", self.hessian)
        staged = Staged(model)
        rows.reserve("gradient", lambda found: staged.gradient())
        rows.reserve("hessian", lambda found: staged.hessian())
        self._returns("row_first_order", *orders[:2])
        self._returns("row_second_order", *orders)
        if family.density.expression is None:
            self.writer.define("row_loss", [f"return row_deviance(z, y, {FIXED}) / 2"])
        else:
            self._whole_loss()
        if family.natural is None:
            return
        self._returns("row_information", rows.matrix("information", self._information()))
        if len(model.z) == 1:
            self._deviance()

    def _whole_loss(self) -> None:
        """At a huge count its terms cancel, so there it is the saturated fit's loss and half the deviance."""
        family, writer = self.family, self.writer
        output = self.rows.scalar("whole loss", self.loss.whole, variable="loss")
        if not self.held:
            self.rows.reserve("whole loss", lambda found: found["loss"].expression + self.loss.free)
        if self.least is None or self.held or not self._grows_with_count(self.least):
            self._returns("row_loss", output)
            return
        count = sp.Symbol("(huge y)", positive=True)
        sheet = Sheet(writer, Space({count: _HUGE_COUNTS}, family.fixed), {count: "y"}, "np.shape(y)")
        saturated = sheet.scalar("saturated loss", (self.least + self.loss.free).subs(family.y, count), variable="loss")
        writer.define("_saturated_loss", sheet.body(saturated))
        self.sheets.append(sheet)
        ending = [
            f"huge = y > {float(_HUGE_COUNTS.low)}",
            "if huge.any():",
            f"    loss = np.where(huge, _saturated_loss(y, {FIXED}) + row_deviance(z, y, {FIXED}) / 2, loss)",
            "return loss",
        ]
        self.later.append(lambda: writer.define("row_loss", [*self.rows.lines([output])[0], *ending]))

    def _grows_with_count(self, least: sp.Expr) -> bool:
        """Whether log b cancels the lowest loss. Only against so large a one does `_deviance` keep its digits."""
        y, support = self.family.y, self.family.support
        if not support.discrete or support.high != sp.oo or not self.loss.free.has(sp.gamma, sp.loggamma):
            return False
        return bool(abs(points.value(least, {**self.model.points[0], y: _HUGE_COUNTS.low})) > _HUGE_COUNTS.low)

    def _information_slope(self) -> None:
        """Only Firth's penalty needs it, so it is asked for last, and has what effort the others leave."""
        information = self.rows.quantities.get("information")
        if information is not None and self.family.density.variance is None and self.roles.dispersion is None:
            slope = self.rows.scalar("information slope", information.expression.diff(*self.model.z), True, "slope")
            self._returns("row_information_slope", slope)

    def _information(self) -> list[list[sp.Expr]]:
        model, fisher = self.model, self.hessian
        assert fisher is not None
        if not sp.Tuple(*sp.flatten(fisher)).has(self.family.y):
            return fisher
        if model.canonical and self.family.natural is not None:
            return derivatives(model.at_z(self.family.natural.a), model.z)[1]
        jacobian = sp.Matrix(list(model.params.values())).jacobian(model.z)
        return (jacobian.T * model.at_z(self.family.information) * jacobian).tolist()

    def _numeric_orders(self) -> None:
        grid = numeric.support_grid(self.model, self.rows)
        orders = numeric.Orders("_terms_in_z", self.rows, -self.loss.whole, self.family.y, grid)
        self.later.append(orders.terms.define)
        self.writer.define("row_loss", orders.loss())
        self.writer.define("row_first_order", orders.first())
        self.writer.define("row_second_order", orders.second())
        self.writer.define("row_information", orders.information())
        if len(self.model.z) == 1:
            self._deviance()

    def _deviance(self) -> None:
        model, rows, natural = self.model, self.rows, self.family.natural
        assert natural is not None
        if self.least is not None:
            output = rows.scalar("lowest loss", self.least, variable="lowest")
            self.later.append(lambda: self.writer.define("_lowest_loss", rows.body(output, shape="np.shape(y)")))
        else:
            # The numeric functions keep log b in their loss.
            excess = -(natural.log_b or 0) if self.family.numeric else offset(model, self.loss)
            parts = [rows.scalar("statistic", natural.T[0]), *([rows.scalar("excess", excess)] if excess != 0 else [])]
            ending = [
                f"eta = {guards.matched_eta(model, self.writer, 'statistic')}",
                f"return log_partition(eta, {FIXED}) - eta * statistic" + " + excess" * (excess != 0),
            ]
            self.later.append(lambda: self.writer.define("_lowest_loss", [*rows.lines(parts)[0], *ending]))
        body = [
            f"lowest = _lowest_loss(y, {FIXED})",
            f"gap = row_first_order(z, y, {FIXED})[0] - lowest",
            f"return _deviance(row_second_order, gap, lowest, z, y, {FIXED})",
        ]
        self.writer.define("row_deviance", body)

    def _response_moments(self) -> None:
        model, family = self.model, self.family
        closed: dict[str, sp.Expr | None]
        if model.canonical and family.y_is_statistic and family.closed and family.density.variance is None:
            mean = model.at_z(family.closed.a).diff(model.z[0])
            closed = {"mean": mean, "variance": mean.diff(model.z[0])}
        else:
            mean = self._where_finite(family.mean) if model.mean is None else model.mean
            closed = {"mean": mean, "variance": self._where_finite(family.variance)}
        bodies = {}
        if None in closed.values():
            terms, bodies["mean"], bodies["variance"] = numeric.response_moments(model, self.rows, self.loss.whole)
            self.later.append(terms.define)
        for name, value in closed.items():
            if value is None:
                self.writer.define(f"row_{name}", bodies[name])
            else:
                self._returns(f"row_{name}", self.rows.scalar(f"{name} of y", value, True, name))

    def _where_finite(self, moment: Moment | None) -> sp.Expr | None:
        if moment is None:
            return None
        return self.model.at_z(sp.Piecewise((moment.value, moment.condition), (sp.oo, True)))

    def _cumulants(self) -> None:
        model, family, natural = self.model, self.family, self.family.natural
        if natural is None:
            return
        box = predictor_symbols(family.form, list(natural.eta_sets), "z" if model.canonical else "eta")
        renamed = dict(zip(natural.eta_symbols, box, strict=True))
        condition = natural.eta_condition.xreplace(renamed)
        if family.numeric:
            numeric.cumulants(model, self._sheet(box, family.fixed, condition))
            return
        sheet = self._sheet(box, family.fixed, condition, "eta")
        if model.canonical:
            sheet.share(self.rows)
        a = natural.a.xreplace(renamed)
        mean, variance = derivatives(a, box)
        if len(box) == 1:
            outputs = sheet.scalar("mean", mean[0], True), sheet.scalar("variance", variance[0][0], True)
        else:
            outputs = sheet.vector("mean", mean, True), sheet.matrix("variance", variance)
        named = {"log_partition": sheet.scalar("a", a, variable="value"), "mean": outputs[0], "variance": outputs[1]}

        def define() -> None:
            for name, output in named.items():
                self.writer.define(name, ["eta = np.asarray(eta, dtype=float)", *sheet.body(output)])

        self.later.append(define)

    def _dispersion(self) -> None:
        if (dispersion := self.roles.dispersion) is not None:
            phi = self.writer.text(dispersion.phi, {dispersion.constant: "_floats(value)"})
            constant = self.writer.text(dispersion.inverse, {PHI: "_floats(dispersion)"})
            self.writer.define("dispersion_of", [f"return {phi}"], ())
            self.writer.define("constant_of", [f"return {constant}"], ())

    def _joint(self) -> dict[sp.Symbol, tuple[sp.Symbol, sp.Expr]]:
        """The functions over the estimated constants too. Gives each one's predictor, and its value in that."""
        model, family, estimated = self.model, self.family, self.roles.estimated
        if not estimated:
            return {}
        scales = {constant: links.default(family.fixed[constant]) for constant in estimated}
        u = dict(zip(estimated, predictor_symbols(family.form, [REALS] * len(estimated), "u"), strict=True))
        values = {constant: link.inverse.xreplace({links.Z: u[constant]}) for constant, link in scales.items()}
        for _ in estimated:
            values = {constant: value.xreplace(values) for constant, value in values.items()}
        given = {constant: own for constant, own in family.fixed.items() if constant not in estimated}
        predictors = {z: _moved(own, values) for z, own in model.predictors.items()} | dict.fromkeys(u.values(), REALS)
        sheet = self._sheet(predictors, given, model.condition.xreplace(values))
        self._joint_orders(sheet, values, list(given))
        places = {u[constant]: f"u[{place}]" for place, constant in enumerate(estimated)}
        constants = "".join(f"{self.writer.text(value, places)}, " for value in values.values())
        self.writer.define("constants_of_predictors", ["u = _floats(u)", f"return ({constants.strip()})"], ())
        places = {constant: f"_floats(values[{place}])" for place, constant in enumerate(estimated)}
        forward = (link.function.xreplace({links.X: constant}) for constant, link in scales.items())
        texts = "".join(f"{self.writer.text(function, places)}, " for function in forward)
        self.writer.define("predictors_of_constants", [f"return ({texts.strip()})"], ())
        return {constant: (u[constant], value) for constant, value in values.items()}

    def _joint_orders(self, sheet: Sheet, values: Mapping[sp.Symbol, sp.Expr], given: list[sp.Symbol]) -> None:
        if self.roles.numeric and (exponent := exponent_of(self.model)) is not None:
            grid = numeric.support_grid(self.model, sheet)
            totals = numeric.Orders("_joint_terms", sheet, exponent.xreplace(values), self.family.y, grid)
            totals.terms.define(given)
            first, second = totals.first(), totals.second()
        else:
            loss = split(analysis.replaced(self.loss.whole, values), sheet.space.predictors)
            z = sheet.space.predictors
            gradient, hessian = derivatives(with_vanishing_powers(loss.varying, self.family, z), z)
            value = sheet.scalar("joint loss", loss.varying, variable="loss")
            orders = value, sheet.vector("joint gradient", gradient), sheet.matrix("joint hessian", hessian)
            first, second = sheet.body(*orders[:2]), sheet.body(*orders)
        self.writer.define("joint_first_order", first, given)
        self.writer.define("joint_second_order", second, given)


def _moved(values: ValueSet, constants: Mapping[sp.Symbol, sp.Expr]) -> ValueSet:
    return ValueSet(values.low.xreplace(constants), values.high.xreplace(constants), False, False)
