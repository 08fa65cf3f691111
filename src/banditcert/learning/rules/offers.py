"""Rules where not every action is on offer. A leaf ranks the actions, and each row gets the first that it may."""

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Candidates
from banditcert.models.rules import Leaf, Split, leaves


def offered_shares(candidates: Candidates) -> Floats:
    """For each action, the share of the rows that offer it. One that none does counts as offered once."""
    offers = np.bincount(candidates.numbers[candidates.is_real], minlength=candidates.action_count)
    return np.maximum(offers, 1) / len(candidates.numbers)


def best_places(merits: Floats, candidates: Candidates) -> Ints:
    """The place of each row's candidate with the highest of these `merits`, which has one for each action."""
    return np.where(candidates.is_real, merits[candidates.numbers], -np.inf).argmax(1)


def chosen_places(tree: Split | Leaf, table: Floats, candidates: Candidates) -> Ints:
    """The place of the candidate that the tree plays in each row."""
    places = np.zeros(len(table), np.int64)
    for leaf, reaches in leaves(tree, table):
        places[reaches] = best_places(np.array(leaf.scores), candidates[reaches])
    return places


def numbers_at(places: Ints, candidates: Candidates) -> Ints:
    """The action in one place of each row."""
    return places if candidates.listed is None else candidates.listed[np.arange(len(places)), places]


def mean_by_first_choice(amounts: Floats, fallbacks: Ints, candidates: Candidates) -> Floats:
    """For each action, the rows' mean amount if they get it wherever it is on offer, and otherwise their fallback."""
    otherwise, is_real = amounts[fallbacks], candidates.is_real
    changes = (amounts[candidates.numbers] - otherwise[:, None])[is_real]
    return otherwise.mean() + np.bincount(candidates.numbers[is_real], changes, candidates.action_count) / len(is_real)
