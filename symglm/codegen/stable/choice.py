"""Choose a cheap form for the usual rows, and patch it where it fails."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from symglm.codegen.stable.algebra import Mode
from symglm.codegen.stable.bounds import Array, Bounds, Mask
from symglm.codegen.stable.candidates import Candidates
from symglm.codegen.stable.graph import Level, Node, make, replace, walk
from symglm.codegen.stable.judge import AIM, Judge
from symglm.codegen.stable.operations import cost
from symglm.codegen.stable.regions import Regions, all_of
from symglm.codegen.stable.sample import Sample

_MAX_WITNESSES = 6
_PATCH_COST = 1.5  # of reading a patch
_NODE_COST = 0.1  # of reading one operation
_PATCHES_TRIED = 8
_STARTS = 3  # the number of forms that are patched to see which comes out best
_SHARED = 0.2  # of the cost of a part that an earlier quantity computes, perhaps in the same function
_TRIFLE = 4  # an accurate form this cheap is not worth improving
_WORK_PER_NODE = 100  # bounding one node takes about as long as this many operations on terms


@dataclass
class Workshop:
    """What the quantities of one space share."""

    sample: Sample
    bounds: Bounds
    candidates: Candidates
    regions: Regions
    in_use: set[Node]  # the parts of chosen forms that are computed for every row

    @property
    def work(self) -> int:
        """The effort so far. It is counted, not timed, so that results do not depend on the machine."""
        return self.candidates.work + _WORK_PER_NODE * self.bounds.count

    def cost(self, form: Node) -> float:
        """The expected work for a row, beyond what earlier quantities do, plus a little for the length of the code."""
        usual = usual_path(form)
        total = sum(_price(node) * (_SHARED if node in self.in_use else 1) for node in usual)
        free = self.in_use.union(usual)
        total += _NODE_COST * len(walk([form], lambda node: node in self.in_use or node.level == Level.NUMBER))
        for condition, value, _ in (patch.args for patch in _patches(form)):
            extra = cost("patch") + sum(map(_price, walk([value], free.__contains__)))
            total += _PATCH_COST + self.regions.chance(condition) * extra
        return round(total, 6)


def _price(node: Node) -> float:
    return cost(node.op) * (0, 0.1, 1, 1)[node.level]


def _patches(form: Node) -> list[Node]:
    """The chain of patches at the top of a form, the last first."""
    return [form, *_patches(form.args[2])] if form.op == "patch" else []


def usual_path(form: Node) -> list[Node]:
    """The nodes that are computed even if no row needs a patch."""
    patches = _patches(form)
    return walk([patches[-1].args[2] if patches else form, *(patch.args[0] for patch in patches)])


class Choice:
    """The search for one quantity's form."""

    def __init__(self, shop: Workshop, quantity: Node, judge: Judge, allowance: int) -> None:
        self.shop, self.quantity, self.judge, self.sample = shop, quantity, judge, shop.sample
        self.limit = shop.work + allowance
        self.pool: list[Node] = []
        self.witnesses: dict[int, None] = {}
        self.max_patches = 5 if len(self.sample.predictors) == 1 else 3
        self.commonness = self.sample.commonness

    def best(self) -> Node:
        """The form with fewest failures and, among those, the least cost."""
        self._admit([self.quantity])
        if not self.judge.failing(self.quantity).any() and self.shop.cost(self.quantity) <= _TRIFLE:
            return self.quantity
        self._consult(self._nearest(self.judge.active, 1), Mode.PLAIN)
        if self.quantity.level == Level.PREDICTOR:
            for target in (-2.8, 2.8):
                self._consult(self._nearest(self.judge.active, target), Mode.SCALED)
        results: dict[Node, Node] = {}
        best = self.quantity
        # Patching finds more candidates, and one of them may be the better start.
        for turn in range(_STARTS + 1):
            starts = sorted((form for form in self.pool if form not in results), key=self._promise)
            if turn == _STARTS:
                starts.sort(key=lambda form: self.judge.failing(form).sum())
            if turn and not self.judge.failing(best).any():
                starts = [form for form in starts if self.shop.cost(form) < self.shop.cost(best)]
            if not starts or (turn and self.shop.work > self.limit):
                break
            results[starts[0]] = self._patched(starts[0])
            best = min(results.values(), key=lambda form: (self.judge.failing(form).sum(), self.shop.cost(form)))
        return best

    def patched_with(self, other: Node, form: Node) -> Node:
        """The form, with one that was found by other means wherever that mends it."""
        self._admit([other])
        self.limit, self.max_patches = 0, len(_patches(form)) + 2
        return self._patched(form)

    def _admit(self, forms: list[Node]) -> None:
        for form in forms:
            if form not in self.pool:
                self.judge.learn(form)
                self.pool.append(form)

    def _consult(self, index: int, mode: Mode, lowest: Level = Level.PREDICTOR) -> None:
        if self.shop.work < self.limit or mode == Mode.PLAIN:
            witness = self.sample.point(index)
            witness |= {z: witness[z] or 1e-7 for z in self.sample.predictors}
            self._admit(self.shop.candidates.forms(self.quantity, witness, mode, lowest))

    def _nearest(self, among: Mask, target: float) -> int:
        """The most usual of these points, with its predictors near the target."""
        offset = sum(np.abs(np.arcsinh(self.sample.column(z)) - np.arcsinh(target)) for z in self.sample.predictors)
        return self._most_usual(among & ~self.sample.fresh, offset)

    def _most_usual(self, among: Mask, offset: Array | float) -> int:
        score = offset + self.sample.oddness + 10 * ~self.sample.on_ladder
        return int(np.argmin(np.where(among, np.round(score, 6), np.inf)))

    def _witness(self, failing: Mask) -> int:
        """A failing point at which large and small are easy to tell apart, and all else is usual."""
        sizes = [np.log(np.abs(self.sample.column(z)) + 1e-30) for z in self.sample.predictors]
        if len(sizes) == 1:
            offset = np.minimum(np.abs(sizes[0] - np.log(63)), np.abs(sizes[0] - np.log(1.1e-5)))
        else:
            offset = np.sum(np.abs(sizes), axis=0) / 4
        return self._most_usual(failing, offset)

    def _promise(self, form: Node) -> float:
        """The likely cost of a form once it is patched."""
        failing, price = self.judge.failing(form), self.shop.cost(form)
        if not failing.any():
            return price
        return round(price + _PATCH_COST + self.commonness[failing].max() * (10 + price), 6)

    def _patched(self, form: Node) -> Node:
        hopeless, tried = np.zeros((2, len(self.commonness)), dtype=bool)
        for _ in range(2 * _MAX_WITNESSES):
            failing = self.judge.failing(form) & ~hopeless
            if not failing.any() or len(_patches(form)) == self.max_patches:
                break
            index = self._witness(failing)
            stretch = failing & self._stretch(failing, index)
            if index not in self.witnesses and len(self.witnesses) < _MAX_WITNESSES:
                self.witnesses[index] = None
                self._consult(index, Mode.MERGED)
                if all((self.judge.failing(other) & stretch).any() for other in self.pool):
                    self._consult(index, Mode.EXPANDED)
                for mode in (Mode.MERGED, Mode.EXPANDED):
                    if all(self.judge.failing(other)[index] for other in self.pool):
                        self._consult(index, mode, Level.CONSTANT)
            patch = self._best_patch(form, index, stretch)
            if patch is None:
                # A stretch gets a second witness, then gives way to the others.
                unmended = np.all([self.judge.failing(other) for other in self.pool], axis=0)
                hopeless |= self._alike(index) | (stretch & unmended & tried[index])
                tried |= stretch & (len(self.sample.predictors) == 1)
            else:
                form = self._pruned(patch)
        return form

    def _pruned(self, form: Node) -> Node:
        """The form without the patches that its last one has made needless."""
        if self._holds(form).all():
            return form.args[1]
        for patch in _patches(form)[1:]:
            shorter = replace(form, {patch: patch.args[2]})
            if not (self.judge.failing(shorter) & ~self.judge.failing(form)).any():
                form = shorter
        return form

    def _alike(self, index: int) -> Mask:
        """The points with the predictors near those of this one."""
        same = [np.abs(z - z[index]) <= np.abs(z[index]) / 2 for z in map(self.sample.column, self.sample.predictors)]
        return np.all([np.ones(len(self.commonness), dtype=bool), *same], axis=0)

    def _stretch(self, failing: Mask, index: int) -> Mask:
        """With one predictor, the points that no sound value of it separates from this one; otherwise all."""
        if len(self.sample.predictors) != 1:
            return failing
        z = self.sample.column(self.sample.predictors[0])
        sound = np.setdiff1d(z[self.judge.active & self.sample.on_ladder], z[failing])
        return np.searchsorted(sound, z) == np.searchsorted(sound, z[index])

    def _best_patch(self, form: Node, index: int, stretch: Mask) -> Node | None:
        """The patch that mends this point and most others of the stretch."""
        current = self.judge.errors(form)
        if current[index] <= AIM:  # new forms may have shown that the true value is out of range
            return None
        options = [(other, errors) for other in self.pool if (errors := self.judge.errors(other))[index] <= AIM]
        options.sort(key=lambda option: (int((option[1][stretch] > AIM).sum()), self.shop.cost(option[0])))
        patches: list[tuple[int, Node]] = []
        for other, errors in options[:_PATCHES_TRIED]:
            mended = stretch & (current > AIM) & (errors <= AIM)
            harmed = (errors > AIM) & (current < 1e-3) & ((current <= AIM) | (errors > 1000 * current))
            reach, patch = self._placed(other, form, index)
            mended, harmed = mended & reach, harmed & reach & ~self.sample.fresh
            if mended.sum() < max((gain for gain, _ in patches), default=1):
                continue
            if region := self.shop.regions.find([form, other], mended, harmed, self.shop.in_use):
                patches.append((region.gain, patch(region.condition)))
        return min(patches, key=lambda pair: (-pair[0], self.shop.cost(pair[1])))[1] if patches else None

    def _placed(self, other: Node, form: Node, index: int) -> tuple[Mask, Callable[[Node], Node]]:
        """The points that a patch can change, and how to make it from its condition.

        With several predictors the sample is too sparse to trace the edge of a series. So a series tests that it holds,
        and other forms go beneath it, to take over wherever it does not.
        """
        everywhere = np.ones(len(self.commonness), dtype=bool)
        if len(self.sample.predictors) > 1:
            if guards := self.shop.regions.guards(other):
                guarded = make("where", all_of(guards), other, form)
                return self._holds(guarded), lambda condition: make("patch", condition, guarded, form)
            below, reach = form, everywhere
            while below.op == "patch" and below.args[1].op == "where":
                below, reach = below.args[2], reach & ~(self._holds(below) & self._holds(below.args[1]))
            if reach[index]:
                return reach, lambda condition: replace(form, {below: make("patch", condition, other, below)})
        return everywhere, lambda condition: make("patch", condition, other, form)

    def _holds(self, choice: Node) -> Mask:
        return np.broadcast_to(np.atleast_2d(self.shop.bounds(choice.args[0]).value)[0], len(self.commonness))
