"""Exponential weights over the paths of a graph, which are never listed."""

import math
from collections import Counter
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from scipy.linalg import solve_triangular

from banditcert.core.arrays import Floats, Ints
from banditcert.core.checks import finite_array
from banditcert.core.errors import InputError
from banditcert.online.action_sets import ActionSet, Arrays, Distribution
from banditcert.online.bandit import FeatureBandit
from banditcert.online.designs import barycentric_spanner
from banditcert.online.graph import Graph, Path

# Beyond this, S(ν) is too near singular for float64 once γ has shrunk.
_MAX_LEVERAGE = 1e10
# Turns less likely than exp(-60) are never taken, and products of them would be subnormal, which is slow.
_LOG_NEVER = -60.0


class Paths(ActionSet[Path]):
    """The features of a path are its indicators of |E| - |V| + 2 edges, which determine those of the others."""

    def __init__(self, graph: Graph, spanner: list[Path] | None) -> None:
        self.graph = graph
        self.tails, self.heads = np.array(graph._tails), np.array(graph._heads)
        # A path that enters an inner node also leaves it, so its use of the node's last edge follows from the others.
        self.basis = np.setdiff1d(np.arange(len(graph.edges)), [edges[-1] for edges in graph._leaving[1:-1]])
        self.dimension = len(self.basis)
        self._log_size = math.log(graph.n_paths)
        self._spanner = spanner

    @cached_property
    def exploration(self) -> Distribution[Path]:  # type: ignore[override]
        return self.weigh(np.zeros(self.dimension)) if self._spanner is None else Listed(self, self._spanner)

    @cached_property
    def leverage(self) -> float:  # type: ignore[override]
        """A bound: with S(ν)⁻¹ = R'R, g ≤ Σ_i max_a (R_i·f(a))², and each maximum is a shortest path."""
        if self._spanner is None:
            try:
                root = np.linalg.cholesky(self.exploration.moments()[1])
            except np.linalg.LinAlgError:
                return math.inf
        else:
            root = np.array([self.features(path) for path in self._spanner]).T / math.sqrt(self.dimension)
        return sum(float(row @ self.extreme(row)[1]) ** 2 for row in np.linalg.inv(root))

    def extreme(self, direction: Floats) -> tuple[Path, Floats]:
        """The path that maximises |direction·f|, and its features."""
        lengths = self._on_edges(direction)
        ends = self.graph.shortest_path(lengths), self.graph.shortest_path(-lengths)
        path = max(ends, key=lambda path: abs(self.loss_of(path, lengths)))
        return path, self.features(path)

    def weigh(self, scores: Floats) -> "Walk":
        return Walk(self, self._on_edges(scores))

    def log_size(self, rounds: float) -> float:
        return self._log_size

    def checked(self, action: Any) -> Path:
        return self.graph._checked_path(action)

    def indicator(self, path: Path) -> Ints:
        return np.bincount(path, minlength=len(self.tails))

    def features(self, action: Path) -> Floats:
        return self.indicator(action)[self.basis].astype(np.float64)

    def loss_vector(self, loss: Any) -> Floats:
        vector = finite_array(loss, "the losses")
        if vector.shape != self.tails.shape:
            raise InputError(f"expected one loss for each of the {len(self.tails)} edges, not the shape {vector.shape}")
        return vector

    def loss_of(self, action: Path, vector: Floats) -> float:
        return float(vector[list(action)].sum(dtype=np.float64))

    def least_loss(self, vector: Floats) -> float:
        return self.loss_of(self.graph.shortest_path(vector), vector)

    def arrays(self) -> Arrays:
        members = np.array([self.indicator(path) for path in self._spanner or []], dtype=bool)
        return {"edges": np.column_stack([self.tails, self.heads]), "spanner": members}

    @classmethod
    def restore(cls, arrays: Arrays) -> Self:
        graph = Graph(arrays["edges"].tolist(), 0, int(arrays["edges"].max()))
        ordered = np.argsort(graph._tails)
        return cls(graph, [graph._checked_path(ordered[used[ordered]]) for used in arrays["spanner"]] or None)

    def _on_edges(self, coefficients: Floats) -> Floats:
        values = np.zeros(len(self.tails))
        values[self.basis] = coefficients
        return values


class Walk(Distribution[Path]):
    """q(path) ∝ exp(the sum of its edges' scores), as a random walk that picks one edge at each node."""

    def __init__(self, paths: Paths, scores: Floats) -> None:
        self._paths = paths
        graph, score = paths.graph, scores.tolist()
        log_onward = [0.0] * len(graph._leaving)  # the log of the total weight of all ways from a node to the sink
        for node in reversed(range(len(log_onward) - 1)):
            ways = [score[edge] + log_onward[graph._heads[edge]] for edge in graph._leaving[node]]
            best = max(ways)
            log_onward[node] = best + math.log(sum([math.exp(way - best) for way in ways]))
        onward = np.array(log_onward)
        self._log_turns = scores + onward[paths.heads] - onward[paths.tails]
        turns = np.exp(self._log_turns, where=self._log_turns > _LOG_NEVER, out=np.zeros(len(scores)))
        # Large scores leave rounding error in the differences above, which S(q) must not inherit.
        self._turns = turns / np.bincount(paths.tails, turns)[paths.tails]

    def sample(self, rng: np.random.Generator) -> Path:
        graph = self._paths.graph
        # The edge that wins a race with Gumbel noise is drawn with its turn's probability.
        race = (self._log_turns + rng.gumbel(size=len(self._turns))).tolist()
        path, node = [], 0
        while graph._leaving[node]:
            path.append(max(graph._leaving[node], key=race.__getitem__))
            node = graph._heads[path[-1]]
        return tuple(path)

    def probability(self, action: Path) -> float:
        return math.exp(self._log_turns[list(action)].sum())

    @cached_property
    def _reach(self) -> Floats:
        """[u, v]: the probability that a walk from u visits v, which is (I - T)⁻¹ for the transition matrix T."""
        identity = np.eye(len(self._paths.graph._leaving))
        system = identity.copy()
        np.subtract.at(system, (self._paths.tails, self._paths.heads), self._turns)
        return solve_triangular(system, identity, unit_diagonal=True, check_finite=False)

    def occupancy(self) -> Floats:
        return self._reach[0, self._paths.tails] * self._turns

    def moments(self) -> tuple[Floats, Floats]:
        paths, basis = self._paths, self._paths.basis
        mean = self.occupancy()[basis]
        earlier_later = mean[:, None] * self._reach[paths.heads[basis]][:, paths.tails[basis]] * self._turns[basis]
        return mean, earlier_later + earlier_later.T + np.diag(mean)


class Listed(Distribution[Path]):
    """Uniform on a few given paths."""

    def __init__(self, paths: Paths, members: list[Path]) -> None:
        self._basis = paths.basis
        self._members = members
        self._counts = Counter(members)
        self._indicators = np.array([paths.indicator(path) for path in members], dtype=np.float64)
        self._occupancy = self._indicators.mean(axis=0)

    def sample(self, rng: np.random.Generator) -> Path:
        return self._members[rng.integers(len(self._members))]

    def probability(self, action: Path) -> float:
        return self._counts[action] / len(self._members)

    def occupancy(self) -> Floats:
        return self._occupancy

    def moments(self) -> tuple[Floats, Floats]:
        features = self._indicators[:, self._basis]
        return features.mean(axis=0), features.T @ features / len(features)


class PathExpWeights(FeatureBandit[Path]):
    """A bandit for routing. An action is a path through a graph, and only the total loss of its edges is seen.

    A path is a tuple of indices into `graph.edges`. Paths are drawn edge by edge and never listed, so there may be
    very many. This learner's `leverage` is an upper bound on the true one.

    Args:
        graph: the `Graph` to cross.
        exploration: how exploring rounds choose a path. `spanner` takes one of a few paths that span all the others,
            and `uniform` takes any path with equal chance.
        horizon: the number of rounds. With it, the learner uses theory parameters and has a `regret_bound`. Without
            it, the learner uses a practical default that usually does much better and has no guarantee.
        half_life: the number of rounds after which a loss counts half, for a world that changes. Not with a horizon.
        loss_range: the lowest and highest loss of a whole path. The default suits edge losses in [0, 1].
        seed: decides the draws.

    Raises:
        InputError: an argument is out of range, the horizon is too short for theory parameters, or uniform
            exploration would almost never take some edge.

    Example:
        >>> graph = Graph([("home", "bridge"), ("bridge", "work"), ("home", "work")], "home", "work")
        >>> delays, router = np.array([0.1, 0.1, 0.9]), PathExpWeights(graph)
        >>> for _ in range(300):
        ...     path, propensity = router.act()
        ...     router.update(path, delays[list(path)].sum())
        >>> router.probabilities([(0, 1), (2,)]).round(1)
        array([1., 0.])
    """

    _action_set_type = Paths

    def __init__(
        self,
        graph: Graph,
        *,
        exploration: Literal["spanner", "uniform"] = "spanner",
        horizon: int | None = None,
        half_life: float | None = None,
        loss_range: tuple[float, float] | None = None,
        seed: int = 0,
    ) -> None:
        if not isinstance(graph, Graph):
            raise InputError(f"graph must be an online.Graph, not {type(graph).__name__}")
        if exploration not in ("spanner", "uniform"):
            raise InputError(f"on a graph, exploration must be spanner or uniform, not {exploration!r}")
        paths = Paths(graph, None)
        if exploration == "spanner":
            paths = Paths(graph, barycentric_spanner(paths.dimension, paths.extreme))
        if paths.leverage > _MAX_LEVERAGE:
            raise InputError("uniform exploration almost never takes some edges of this graph; use the spanner")
        longest = len(graph.shortest_path(-np.ones(len(graph.edges))))
        super().__init__(paths, horizon, (0, longest) if loss_range is None else loss_range, seed, half_life)
