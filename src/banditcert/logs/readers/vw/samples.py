"""Choosing the few events of a long log whose features are looked at by name, which is slow."""

from collections.abc import Hashable, Iterator

import numpy as np

from banditcert.core.arrays import Ints, Mask
from banditcert.logs.readers.vw.events import Events
from banditcert.logs.readers.vw.formats import WIDTH

# In characters. Each block of 2 MB gets one sample, and more of them while the reserve lasts.
_SAMPLE, _RESERVE = 1 << 15, 1 << 18
_FEWEST_EVENTS = 20


class Sampler:
    """Prefers the events that have a feature or a field that no chosen event had.

    A user who is met for the first time is such a feature. So unless a log brings new features throughout, as free text
    does, every feature gets looked at.
    """

    def __init__(self) -> None:
        self._is_met, self._outlines = np.zeros(WIDTH, bool), set[Hashable]()
        self._reserve, self._rng = _RESERVE, np.random.default_rng(0)

    def samples(self, events: Events) -> Iterator[list[str]]:
        """Some of a block's events as they were written, a few at a time."""
        order, sizes = self._rng.permutation(len(events.texts)), np.fromiter(map(len, events.texts), int)
        self._reserve += _SAMPLE
        chosen = order[:_FEWEST_EVENTS]  # a tag or a nested field can be new in any of them
        while len(chosen):
            yield [events.texts[event] for event in chosen]
            self._meet(events, chosen)
            self._reserve -= sizes[chosen].sum()
            new = order[self._are_new(events)[order]]
            chosen = new[sizes[new].cumsum() - sizes[new] < min(_SAMPLE, self._reserve)]

    def _are_new(self, events: Events) -> Mask:
        is_new = np.zeros(len(events.texts), bool)
        is_new[events.shared.rows[~self._is_met[events.shared.indices]]] = True
        if (candidates := events.candidates) is not None:
            is_new[_owners(events)[candidates.rows[~self._is_met[candidates.indices]]]] = True
        is_new[[event for event, outline in enumerate(events.outlines) if outline not in self._outlines]] = True
        return is_new

    def _meet(self, events: Events, chosen: Ints) -> None:
        self._is_met[events.shared[chosen].indices] = True
        if (candidates := events.candidates) is not None:
            self._is_met[candidates[np.flatnonzero(np.isin(_owners(events), chosen))].indices] = True
        if events.outlines:
            self._outlines.update(events.outlines[event] for event in chosen)


def _owners(events: Events) -> Ints:
    """The event of each candidate."""
    return np.arange(len(events.sizes)).repeat(events.sizes)
