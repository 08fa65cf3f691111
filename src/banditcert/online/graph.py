"""Directed acyclic graphs, whose source-to-sink paths are actions."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from graphlib import CycleError, TopologicalSorter
from itertools import islice, product
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from banditcert.core.checks import finite_array, whole_number
from banditcert.core.errors import InputError

Path: TypeAlias = tuple[int, ...]  # indices into the graph's edges, from source to sink

MAX_EDGES = 2000


class Graph:
    """A directed graph with no cycle, whose paths from a source to a sink are the actions of `PathExpWeights`.

    A path is a tuple of indices into `edges`. The three arguments are also its attributes.

    Args:
        edges: from 1 to 2,000 (from, to) pairs of any hashable node names. Parallel edges are allowed.
        source: the node at which every path starts.
        sink: the node at which every path ends.

    Raises:
        InputError: the edges are malformed or too many, they form a cycle, or one is on no path from source to sink.

    Example:
        >>> graph = Graph([("home", "bridge"), ("bridge", "work"), ("home", "work")], "home", "work")
        >>> graph.n_paths, graph.shortest_path([1, 1, 3])
        (2, (0, 1))
    """

    def __init__(self, edges: Iterable[tuple[Hashable, Hashable]], source: Hashable, sink: Hashable) -> None:
        try:
            self.edges = tuple((tail, head) for tail, head in islice(edges, MAX_EDGES + 1))
            # Dictionaries, unlike sets, order the nodes alike in every process.
            parents: dict[Hashable, list[Hashable]] = defaultdict(list)
            for tail, head in self.edges:
                parents[head].append(tail)
        except (TypeError, ValueError) as error:
            raise InputError(f"edges must be (from, to) pairs of node names: {error}") from error
        if not 1 <= len(self.edges) <= MAX_EDGES:
            raise InputError(f"a graph must have from 1 to {MAX_EDGES:,} edges")
        self.source, self.sink = source, sink
        try:
            nodes = list(TopologicalSorter(parents).static_order())
        except CycleError as error:
            raise InputError(f"the graph must have no cycle, but has {error.args[1]}") from error
        except TypeError as error:
            raise InputError(f"node names must be hashable: {error}") from error

        # From here on a node is its place in topological order: the source is 0 and the sink is last.
        place = {node: index for index, node in enumerate(nodes)}
        self._tails = [place[tail] for tail, _ in self.edges]
        self._heads = [place[head] for _, head in self.edges]
        self._leaving: list[list[int]] = [[] for _ in nodes]
        for edge, tail in enumerate(self._tails):
            self._leaving[tail].append(edge)
        for node in nodes:
            if node not in parents and node != source:
                raise InputError(f"node {node!r} cannot be reached from the source {source!r}; drop its edges")
            if not self._leaving[place[node]] and node != sink:
                raise InputError(f"node {node!r} does not lead to the sink {sink!r}; drop its edges")

    @classmethod
    def grid(cls, rows: int, columns: int) -> Self:
        """Build a grid that is crossed from the node (0, 0) to the far corner, by steps down and to the right.

        Args:
            rows, columns: the number of nodes along each side.

        Returns:
            The graph, whose nodes are (row, column) pairs.

        Raises:
            InputError: the grid would have no edge, or more than 2,000.

        Example:
            >>> Graph.grid(12, 12).n_paths
            705432
        """
        rows, columns = whole_number(rows, "rows", most=MAX_EDGES), whole_number(columns, "columns", most=MAX_EDGES)
        edges = (
            ((row, column), head)
            for row, column in product(range(rows), range(columns))
            for head in ((row + 1, column), (row, column + 1))
            if head[0] < rows and head[1] < columns
        )
        return cls(edges, (0, 0), (rows - 1, columns - 1))

    @property
    def n_paths(self) -> int:
        """The number of paths from the source to the sink."""
        counts = [1] * len(self._leaving)
        for node in reversed(range(len(counts) - 1)):
            counts[node] = sum(counts[self._heads[edge]] for edge in self._leaving[node])
        return counts[0]

    def shortest_path(self, lengths: ArrayLike) -> Path:
        """Find the path of least total length.

        Args:
            lengths: one finite number for each edge, in the order of `edges`. They may be negative.

        Returns:
            The indices of the path's edges, from source to sink.

        Raises:
            InputError: there is not exactly one finite length for each edge.
        """
        checked = finite_array(lengths, "lengths")
        if checked.shape != (len(self.edges),):
            raise InputError(f"expected one length for each of {len(self.edges)} edges, not the shape {checked.shape}")
        length = checked.tolist()
        onward = [(0.0, -1)] * len(self._leaving)  # from each node: the distance to the sink, and the edge to take
        for node in reversed(range(len(onward) - 1)):
            onward[node] = min((length[edge] + onward[self._heads[edge]][0], edge) for edge in self._leaving[node])
        path = [onward[0][1]]
        while (edge := onward[self._heads[path[-1]]][1]) >= 0:
            path.append(edge)
        return tuple(path)

    def _checked_path(self, path: Any) -> Path:
        edges = np.asarray(path, dtype=object).tolist()
        if not isinstance(edges, list):
            raise InputError(f"a path is a sequence of edge indices, not {path!r}")
        checked = tuple(whole_number(edge, "an edge's index", least=0, most=len(self.edges) - 1) for edge in edges)
        starts = [*(self._tails[edge] for edge in checked), len(self._leaving) - 1]
        if starts != [0, *(self._heads[edge] for edge in checked)]:
            raise InputError(f"the edges {checked} do not form a path from the source to the sink")
        return checked
