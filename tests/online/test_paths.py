import itertools

import numpy as np
import pytest

from banditcert import online
from banditcert.core.errors import InputError

# Out of order, with parallel edges and paths of different lengths.
IRREGULAR = online.Graph(["bt", "sa", "ab", "sb", "ab", "ac", "cb", "ct", "st"], "s", "t")
GRAPHS = [online.Graph.grid(3, 4), IRREGULAR]


def list_paths(graph, node=None):
    node = graph.source if node is None else node
    if node == graph.sink:
        return [()]
    leaving = [(edge, head) for edge, (tail, head) in enumerate(graph.edges) if tail == node]
    return [(edge, *rest) for edge, head in leaving for rest in list_paths(graph, head)]


def indicators(graph):
    return np.array([np.bincount(path, minlength=len(graph.edges)) for path in list_paths(graph)])


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize("sharpness", [0, 1, 1e4])
def test_marginals_and_moments_match_enumeration(graph, sharpness):
    paths = online.PathExpWeights(graph)._actions
    scores = sharpness * np.random.default_rng(0).normal(size=paths.dimension)
    features = indicators(graph)[:, paths.basis]
    q = np.exp(features @ scores - (features @ scores).max())
    q /= q.sum()
    walk = paths.weigh(scores)
    assert graph.n_paths == len(q)
    assert paths.dimension == np.linalg.matrix_rank(features) == np.linalg.matrix_rank(indicators(graph))
    np.testing.assert_allclose([walk.probability(path) for path in list_paths(graph)], q, atol=1e-10)
    np.testing.assert_allclose(walk.occupancy(), q @ indicators(graph), atol=1e-12)
    np.testing.assert_allclose(walk.moments()[1], (features.T * q) @ features, atol=1e-12)


@pytest.mark.parametrize("exploration", ["spanner", "uniform"])
def test_draws_follow_the_probabilities(exploration):
    learner = online.PathExpWeights(IRREGULAR, exploration=exploration)
    online.play(learner, [np.linspace(0, 1, 9)] * 10)
    paths = list_paths(IRREGULAR)
    p = learner.probabilities(paths)
    np.testing.assert_allclose(learner.probabilities(), p @ indicators(IRREGULAR))
    counts = np.bincount([paths.index(learner.act()[0]) for _ in range(4000)], minlength=len(paths))
    assert (np.abs(counts - 4000 * p) <= 4 * np.sqrt(4000 * p)).all()


@pytest.mark.parametrize("graph", GRAPHS)
def test_the_whole_loop_equals_a_linear_bandit_over_the_listed_paths(graph):
    paths, listed = list_paths(graph), indicators(graph)
    implicit = online.PathExpWeights(graph, exploration="uniform")
    explicit = online.LinearExpWeights(listed, exploration="uniform", loss_range=implicit.loss_range)
    for delays in np.random.default_rng(1).random((50, len(graph.edges))):
        path, _ = implicit.act()
        implicit.update(path, delays[list(path)].sum())
        explicit.update(paths.index(path), delays[list(path)].sum())
    np.testing.assert_allclose(implicit.probabilities(paths), explicit.probabilities(), rtol=1e-7)
    assert implicit.leverage >= explicit.leverage * (1 - 1e-9)


@pytest.mark.parametrize("graph", GRAPHS)
def test_spanner_and_shortest_path_match_enumeration(graph):
    learner, listed = online.PathExpWeights(graph), indicators(graph)
    members = np.array([learner._actions.indicator(path) for path in learner._actions._spanner])
    coefficients = listed @ np.linalg.pinv(members)
    np.testing.assert_allclose(coefficients @ members, listed, atol=1e-9)
    assert np.abs(coefficients).max() <= 1.01
    assert learner.rank * (coefficients**2).sum(axis=1).max() - 1e-6 <= learner.leverage <= (1.01 * learner.rank) ** 2
    for lengths in np.random.default_rng(2).normal(size=(20, len(graph.edges))):
        assert graph.shortest_path(lengths) == list_paths(graph)[(listed @ lengths).argmin()]


@pytest.mark.slow
def test_it_learns_on_a_twelve_by_twelve_grid():
    graph = online.Graph.grid(12, 12)
    assert graph.n_paths == 705_432
    congested = [float(row > column) for (row, column), _ in graph.edges]
    run = online.play(online.PathExpWeights(graph), [congested] * 1500)
    assert run.expected_losses[-200:].mean() < 0.5 * run.expected_losses[0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: online.Graph(["sa", "ab", "ba", "bt"], "s", "t"), "cycle"),
        (lambda: online.Graph(["st", "sa"], "s", "t"), "'a' does not lead"),
        (lambda: online.Graph(["st", "at"], "s", "t"), "'a' cannot be reached"),
        (lambda: online.Graph(["st"], "x", "t"), "source 'x'"),
        (lambda: online.Graph([(0, 1, 0.5)], 0, 1), "pairs"),
        (lambda: online.Graph(itertools.repeat("st"), "s", "t"), "2,000 edges"),
        (lambda: online.Graph.grid(1000, 1000), "2,000 edges"),
        (lambda: online.PathExpWeights(IRREGULAR, exploration="john"), "spanner or uniform"),
        (lambda: online.PathExpWeights(online.Graph.grid(20, 20), exploration="uniform"), "use the spanner"),
        (lambda: online.PathExpWeights(IRREGULAR).update((1, 0), 0.5), "do not form a path"),
        (lambda: online.PathExpWeights(IRREGULAR).update((), 0.5), "do not form a path"),
        (lambda: online.PathExpWeights(IRREGULAR).update(8, 0.5), "sequence"),
    ],
)
def test_bad_graphs_and_paths_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
