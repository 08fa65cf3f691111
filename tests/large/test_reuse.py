"""Training rows are recognised in a large log, though its sample and the old log's share hardly any."""

import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from banditcert.certification.reuse import repeats
from banditcert.certification.reuse.hashes import ACTION_BITS, REWARD_BITS

ROWS, CONTEXTS = 30_000, 400


def noise(seed, rows=ROWS):
    rng = np.random.default_rng(seed)
    columns = {"x": rng.integers(CONTEXTS, size=rows), "action": rng.integers(2, size=rows)}
    return pd.DataFrame(columns | {"reward": rng.random(rows) < 0.3, "propensity": 0.5})


def judged(frame, training):
    """A table of each context's best action in the training rows, which gains nothing on others."""
    best = training.pivot_table("reward", "x", "action").to_numpy().argmax(1)
    return bc.evaluate(bc.read_log(frame), lambda rows: best[rows.x], trained_on=bc.read_log(training))


@pytest.mark.slow
@pytest.mark.parametrize("share", [1, 0.7])
def test_rows_that_were_drawn_at_random_to_train_do_not_certify(in_pieces, share):
    in_pieces(sample=1000, piece=10_000)
    found = judged(noise(0), noise(0).sample(frac=share, random_state=0))
    assert (found.certified_by, "learned from these rows" in found.reason) == ("nothing", True)


@pytest.mark.slow
@pytest.mark.parametrize("is_large", [False, True])
def test_a_part_and_its_whole_are_recognised_among_crowded_contexts(in_pieces, is_large):
    """Each context has so many rows that the bet on its actions gains less than it allows for rounding."""
    in_pieces(large=20_000 if is_large else 10**6, sample=10_000, piece=100_000)
    whole, fresh = (noise(seed, 300_000).assign(x=lambda rows: rows.x % 40) for seed in (0, 1))
    part = whole.sample(frac=0.7, random_state=0)
    found = [judged(*logs).certified_by for logs in ((whole, part), (part, whole), (fresh, part))]
    assert found == ["nothing", "nothing", "betting"]


@pytest.mark.slow
def test_fresh_rows_with_the_same_contexts_do_and_so_do_those_after_the_old_log(in_pieces):
    in_pieces(sample=1000, piece=10_000)
    for frame in (noise(1), pd.concat([noise(0), noise(1)])):
        found = judged(frame, noise(0))
        assert (found.certified_by, found.verdict, found.rows) == ("betting", "inconclusive", ROWS)


@pytest.mark.slow
def test_a_saved_policy_knows_its_log_when_that_is_shuffled_and_cut(in_pieces):
    in_pieces(sample=500, piece=10_000)
    policy = bc.learn(bc.read_log(noise(0)), "rules").policy
    assert bc.evaluate(bc.read_log(noise(0).sample(frac=0.9, random_state=0)), policy).certified_by == "nothing"
    assert bc.evaluate(bc.read_log(noise(1)), policy).certified_by == "betting"


def test_counts_that_add_up_past_the_limit_stay_whole_for_the_contexts_that_are_kept(monkeypatch):
    monkeypatch.setattr(repeats, "MOST_ROWS", 100)
    frame = noise(0, 3000)
    keys = ((frame.x.to_numpy() << ACTION_BITS | frame.action.to_numpy()) << REWARD_BITS).astype(np.uint64)
    first, second, third = map(repeats.Kinds.of, np.split(keys, 3))
    seen, shares = (first + second + third).shares(keys)
    expected = frame.groupby(["x", "action"]).x.transform("size") / frame.groupby("x").x.transform("size")
    is_whole = frame.x[seen] < frame.x[seen].max()
    assert 45 < frame.x[seen].nunique() < 60
    assert shares[is_whole] == pytest.approx(expected[seen][is_whole])
