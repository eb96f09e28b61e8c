"""Which formula to try next, and which deserves another run."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from random import Random
from statistics import fmean

import numpy as np
from scipy.special import ndtri

from nonlin.catalogue import Activation, get
from nonlin.discovery.curves import Curve, Sampler, curve_of, features
from nonlin.discovery.space import Space, shorter
from nonlin.discovery.surrogate import predict
from nonlin.discovery.trees import size_of
from nonlin.errors import NonlinError
from nonlin.formula import Node
from nonlin.formula.sampling import Array

MOST_RUNS = 4
"""The most runs of one candidate: a short one, and then full ones."""

_DRAWS_AN_ATTEMPT = 24
_RANDOM_SHARE = 0.25
_MEAN_PARENT_RANK = 4
_POOL_SIZE = 100
_OPTIMISM = 1.0  # standard deviations added to a predicted merit
_COST_OF_SIZE = 0.02  # merit taken off for each unit of size
_MOST_FITTED = 300
_ATTEMPTS = 20


@dataclass(eq=False)
class Candidate:
    tree: Node
    size: int
    features: Array
    text: str = ""
    is_baseline: bool = False
    expected: float = 0.0
    """Its predicted merit, which stands in until it has a result."""
    runs: int = 0
    """How many runs were asked for, ended or not."""
    badness: list[float] = field(default_factory=list)
    """Of each run that has ended, in order. Every candidate's nth run has the same seed."""


class Explorer:
    """Chooses formulas. The same seed and the same results always give the same choices."""

    def __init__(
        self,
        space: Space,
        seed: int,
        baselines: Iterable[Activation] = (),
        is_fit: Callable[[Activation], bool] = lambda activation: True,
    ) -> None:
        self.candidates: list[Candidate] = []
        self._space, self._is_fit = space, is_fit
        self._chance, self._sampler = Random(seed), Sampler(space.learned)
        self._baselines = {curve_of(one).identity for one in baselines}
        self._seen: set[bytes] = set()
        self._pool: dict[bytes, Candidate] = {}
        self._opening = list(space.opening)

    def propose(self) -> Candidate | None:
        """Return a formula that is new in value and can train. None if none can be found."""
        while self._opening:
            self._offer([self._opening.pop(0)])
            if self._pool and (candidate := self._take(next(iter(self._pool)))):
                return candidate
        ranked = self.ranked()
        for _ in range(_ATTEMPTS):
            self._offer(self._draw(ranked) for _ in range(_DRAWS_AN_ATTEMPT))
            for identity in self._most_promising(ranked):
                if candidate := self._take(identity):
                    return candidate
        return None

    def promote(self) -> Candidate | None:
        """Return the candidate that most deserves another run: a good one that has had few."""
        claims = {
            candidate: place * 2**candidate.runs
            for place, candidate in enumerate(self.leaders(), start=1)
            if candidate.runs < MOST_RUNS
        }
        return min(claims, key=claims.__getitem__, default=None)

    def ranked(self) -> list[Candidate]:
        """Those that have a result, best first.

        The short runs give the order. Those that have had n full runs then swap places among
        themselves, by the mean of the first n, so that only runs with the same seeds are compared.
        """
        order = sorted(
            (c for c in self.candidates if c.badness), key=lambda c: (c.badness[0], c.size)
        )
        for runs in range(2, MOST_RUNS + 1):
            places = [place for place, c in enumerate(order) if len(c.badness) >= runs]
            means = {order[place]: fmean(order[place].badness[1:runs]) for place in places}
            for place, candidate in zip(places, sorted(means, key=means.__getitem__), strict=True):
                order[place] = candidate
        return order

    def leaders(self) -> list[Candidate]:
        """`ranked`, without the baselines and any that has diverged or failed."""
        return [c for c in self.ranked() if not c.is_baseline and max(c.badness) < math.inf]

    def _draw(self, ranked: list[Candidate]) -> Node:
        chance = self._chance
        if not ranked or chance.random() < _RANDOM_SHARE:
            return self._space.random(chance)
        parent = ranked[int(chance.expovariate(1 / _MEAN_PARENT_RANK)) % len(ranked)]
        return self._space.changed(parent.tree, chance, chance.choice((1, 1, 2, 3)))

    def _offer(self, trees: Iterable[Node]) -> None:
        """Add those that are new and can train to the pool of formulas that may be tried."""
        new: dict[bytes, tuple[Node, Curve]] = {}
        for tree in trees:
            curve = self._sampler.curve(tree)
            if curve.can_train and (identity := curve.identity) not in self._seen:
                new.setdefault(identity, (tree, curve))
        if not new:
            return
        rows = features([curve for _, curve in new.values()])
        for (identity, (tree, _)), row in zip(new.items(), rows, strict=True):
            if identity not in self._pool or size_of(tree) < self._pool[identity].size:
                self._pool[identity] = Candidate(tree, size_of(tree), row)

    def _most_promising(self, ranked: list[Candidate]) -> list[bytes]:
        """Order the pool by an optimistic prediction, and drop its tail."""
        if not (self._pool and self.candidates):
            return list(self._pool)
        # Ranks in place of scores, so that neither the metric's scale nor a divergence matters.
        quantiles = (np.arange(len(ranked), 0, -1) - 0.5) / max(1, len(ranked))
        merits = dict(zip(ranked, ndtri(quantiles).tolist(), strict=True))
        half = _MOST_FITTED // 2
        fitted = list(dict.fromkeys([*ranked[:half], *self.candidates[-half:]]))
        pool = list(self._pool.values())
        mean, deviation = predict(
            np.array([c.features for c in fitted]),
            np.array([merits.get(c, c.expected) for c in fitted]),
            np.array([c.features for c in pool]),
        )
        for candidate, expected in zip(pool, mean.tolist(), strict=True):
            candidate.expected = expected
        promise = mean + _OPTIMISM * deviation - _COST_OF_SIZE * np.array([c.size for c in pool])
        identities = list(self._pool)
        kept = [identities[at] for at in np.argsort(-promise.round(6), kind="stable")[:_POOL_SIZE]]
        self._pool = {identity: self._pool[identity] for identity in kept}
        return kept

    def _take(self, identity: bytes) -> Candidate | None:
        """Move a formula from the pool to the candidates, unless the task cannot use it."""
        candidate = self._pool.pop(identity)
        self._seen.add(identity)
        candidate.tree = self._shortest(candidate.tree, identity)
        candidate.size, candidate.text = size_of(candidate.tree), self._space.text(candidate.tree)
        try:
            activation = get(candidate.text)
        except NonlinError:  # A variation of a long formula may pass the limits of the reader.
            return None
        if not self._is_fit(activation):
            return None
        candidate.is_baseline = identity in self._baselines
        self.candidates.append(candidate)
        return candidate

    def _shortest(self, tree: Node, identity: bytes) -> Node:
        """Leave out whatever changes no value, such as the abs of abs(relu(x))."""
        same = (t for t in shorter(tree) if self._sampler.curve(t).identity == identity)
        short = next(same, None)
        return self._shortest(short, identity) if short else tree
