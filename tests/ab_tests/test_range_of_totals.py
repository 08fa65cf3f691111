import numpy as np

from banditcert.core.sums import Span
from banditcert.logs.structure.totals import range_of_totals

USERS, IS_SIZING = np.arange(100), np.arange(100) < 10


def test_later_users_only_pick_from_a_ladder_whose_shares_of_delta_add_up_to_1():
    def picked(heaviest):
        users = np.append(USERS, np.full(heaviest - 1, 99))
        return range_of_totals(np.ones(len(users)), (0, 1), users, IS_SIZING)

    found = dict(map(picked, range(1, 300)))
    assert [high for _, high in found] == [2, 8, 16, 32, 64, 128, 256, 512]
    assert 0.98 < sum(found.values()) < 1


def test_a_range_holds_what_it_must_at_either_end():
    span, share = range_of_totals(np.ones(100), (-2, 1), USERS, IS_SIZING, must_hold=Span(-13, 3))
    assert (span, share) == ((-16, 8), 0.02 / 6)
