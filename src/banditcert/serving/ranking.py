"""A ranker's best lists. Serving and certificates both get them from `best_lists`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import NO_CANDIDATE, Candidates
from banditcert.core.errors import InputError
from banditcert.core.hashing import mix
from banditcert.core.matrices import Entries, Matrix, from_entries
from banditcert.core.sparse_rows import SparseRows
from banditcert.logs.cells import Batch
from banditcert.policies.choice import NOT_FINITE
from banditcert.policies.lists import ListPlay, assigned, chances, draw_lists
from banditcert.serving.player import Player
from banditcert.serving.stock import Stock

# A model of items scores all the candidates for one position, and for the others only the best few: so many for each.
_SHORTLISTED = 2
_UNSCORED, _TIE = -1e6, 1e-9


class ListOffer(NamedTuple):
    """A batch of requests, their (rows, places) candidates as numbers in a `Stock`, and what each ranker plays."""

    rows: Batch
    candidates: Ints
    plays: list[ListPlay]


class Ranked(NamedTuple):
    """A batch of requests, with the (rows, positions) items that were drawn, as numbers in a `Stock`."""

    rows: Batch
    items: Ints
    propensities: Floats
    list_propensities: Floats


def best_lists(player: Player, features: Matrix, candidates: Candidates) -> tuple[Ints, Floats]:
    """(rows, positions): the places of the best list in each row, and the scores that put them there."""
    assert player.layout is not None
    layout, rows = player.layout, np.arange(features.shape[0])[:, None]
    if candidates.features is not None and not player.scorer.reads_items:  # so it cannot score a new item
        candidates = Candidates(candidates.action_count, candidates.listed)
    places = np.broadcast_to(np.arange(candidates.width), (len(rows), candidates.width))
    if player.scorer.reads_items and candidates.width > (kept := _SHORTLISTED * len(layout)):
        (merits,) = _merits(_scores(player, features, candidates, layout.order[:1]), candidates)
        places = np.argpartition(-merits, kept)[:, :kept]
        tables = {name: table[rows, places] for name, table in vars(candidates).items() if np.ndim(table)}
        candidates = replace(candidates, **tables)
    scores = _scores(player, features, candidates, range(len(layout)))
    merits = _merits(layout.specificity * scores + (1 - layout.specificity) * scores.mean(0), candidates)
    best = assigned(list(merits), np.broadcast_to(candidates.is_real, places.shape), layout.order)
    return np.where(best == NO_CANDIDATE, best, places[rows, best]), scores[np.arange(len(layout)), rows, best]


def widest_for(player: Player) -> int:
    """The most numbers that `best_lists` holds for a row or, if the player reads items, for a candidate."""
    length = len(player.layout or ())
    if player.candidate_encoding is not None:
        return length * player._widest
    return length * max(player._widest, player.encoding.cells_a_row, len(player.actions))


def list_play(player: Player, share: float, features: Matrix, candidates: Candidates) -> ListPlay:
    is_offered = np.broadcast_to(candidates.is_real, (features.shape[0], candidates.width))
    return ListPlay(share, player.floor, best_lists(player, features, candidates)[0], is_offered)


def drawn(offers: Iterator[ListOffer], rng: np.random.Generator) -> Iterator[Ranked]:
    for rows, candidates, plays in offers:
        places = draw_lists(plays, rng)
        items = np.where(places == NO_CANDIDATE, places, np.take_along_axis(candidates, places, 1))
        yield Ranked(rows, items, *chances(plays, places))


def as_arrays(stock: Stock, batches: Iterator[Ranked], length: int) -> tuple[Any, Floats, Floats]:
    """The ids in all the lists, their propensities, and those of the lists."""
    nothing = np.empty((0, length), int), np.empty((0, length)), np.empty(0)
    items, of_items, of_lists = map(np.concatenate, zip(nothing, *(each[1:] for each in batches), strict=True))
    ids = stock.ids_of(items)
    return np.where(items == NO_CANDIDATE, np.array(None), ids) if (items < 0).any() else ids, of_items, of_lists


def _scores(player: Player, features: Matrix, candidates: Candidates, positions: Sequence[int]) -> Floats:
    """(positions, rows, places)."""
    count = features.shape[0]
    rows = np.tile(np.arange(count), len(positions))
    placed = after_position(features[rows], np.repeat(positions, count), len(player.layout or ()))
    scores = player.scorer.candidate_scores(placed, candidates[rows] if len(positions) > 1 else candidates)
    scores = scores.reshape(len(positions), count, -1)
    if not np.isfinite(scores).all():
        raise InputError(NOT_FINITE)
    return scores


def _merits(scores: Floats, candidates: Candidates) -> Floats:
    """The scores without ties. Those go by the item and not by its place, as a log may list the chosen ones first."""
    keys = mix(candidates.numbers.astype(np.uint64)) if candidates.keys is None else candidates.keys
    unscored = np.where(candidates.is_real, _UNSCORED, -np.inf)
    return np.where(candidates.is_scored, scores, unscored) + keys * (_TIE / 2.0**64)


def after_position(features: Matrix, positions: Ints, length: int) -> Matrix:
    """The features as the scorer was fitted to them: after a column for each position."""
    if isinstance(features, np.ndarray):
        return np.hstack([positions[:, None] == np.arange(length), features], dtype=features.dtype)
    own, shape = Entries.of(features), (len(positions), length + features.shape[1])
    first = Entries(np.arange(len(positions)), positions, np.ones(len(positions), np.float32))
    parts = [first, own._replace(columns=own.columns + length)]
    if isinstance(features, SparseRows):
        rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
        return SparseRows.of(rows, columns, values, shape)
    return from_entries(parts, shape)
