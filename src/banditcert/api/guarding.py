"""Learning a policy that is likely to be certified within its guardrails.

Any learner can do it, since it is just shown another reward: the true one less a price on each harm. A quarter of the
training rows are set aside to find those prices.
"""

import numpy as np

from banditcert.api.examination import Examination
from banditcert.api.fitting import Fit, Fitter
from banditcert.certification.rankers import target_of
from banditcert.certification.sample_size import Prospect
from banditcert.core.arrays import Floats, Ints
from banditcert.core.seeds import stream
from banditcert.learning.selection import folds
from banditcert.learning.training_data import TrainingData
from banditcert.logs.log import Log, with_records
from banditcert.logs.subset import log_of_rows

_LIKELY = 0.85  # a guardrail with this chance of being certified needs no higher price
_HOPELESS = 0.01  # one that never has more, as in a tiny segment, is no reason to give up on the others
_STEPS = (1.0, 3.0, 1.7)  # by which a price is raised or lowered, after each try


def guarded_fit(fitter: Fitter, training: TrainingData, training_rows: Ints, examination: Examination) -> Fit:
    """Fit with a price on each guardrail's harm. The training data are these rows of the examination's log."""
    log, guardrails = examination.gross, examination.terms.guardrails
    if not guardrails or examination.vetted.fault:
        return fitter.fit(training)
    users = None if log.records.groups is None else log.records.groups[training_rows]
    parts = folds(len(training_rows), users, stream(examination.terms.seed, "guardrails"))[0]
    fitting, judging = (training_rows[part] for part in parts)
    judge = examination.on_rows(judging)
    certifying_rows = len(examination.vetted.rows) * (examination.schedule().growth or 1)
    scale = certifying_rows / len(judging)

    def fit_at(prices: Floats, rows: Ints = fitting) -> Fit:
        return fitter.fit_to_rewards(training, _with_prices(examination, rows, prices))

    def prospects(fit: Fit) -> list[Prospect]:
        return judge.prospects(target_of(fit.player, log))

    def chances(guarded: list[Prospect]) -> Floats:
        return np.array([each.chance(scale, is_lead_known=False) for each in guarded])

    prices = np.zeros(sum(len(each.segments) for each in guardrails))
    gain, *guarded = prospects(fit_at(prices))
    # At twice these prices, the harm that must go would cancel the gain.
    first_prices = (
        np.array([max(gain.lead, gain.error) / max(-each.lead, each.noise_width, each.error) for each in guarded]) / 2
    )
    tried = [(prices, chances(guarded))]
    for step in _STEPS:
        is_at_risk = tried[-1][1] < _LIKELY
        if not (is_at_risk.any() or prices.any()):
            break
        prices = np.where(is_at_risk, np.where(prices, prices * step, first_prices), prices / step)
        tried.append((prices, chances(prospects(fit_at(prices))[1:])))
    # A higher price can only cost gain, and that is known better than these few rows could show.
    has_hope = np.max([found for _, found in tried], axis=0) > _HOPELESS
    together = [found[has_hope | ~has_hope.any()].prod() for _, found in tried]
    safe = [each for each, chance in zip(tried, together, strict=True) if chance >= _LIKELY * max(together)]
    prices, promised = min(safe, key=lambda each: each[0].sum())
    # The lowest safe price is near the edge, and a fit to more rows may fall on its other side.
    final = fit_at(prices, training_rows)
    if not (has_slipped := has_hope & (chances(prospects(final)[1:]) < promised / 2)).any():
        return final
    return fit_at(np.where(has_slipped, np.where(prices, prices * _STEPS[-1], first_prices), prices), training_rows)


def _with_prices(examination: Examination, rows: Ints, prices: Floats) -> Log:
    part, penalties, most = log_of_rows(examination.gross, rows), np.zeros(len(rows)), 0.0
    if not prices.any():
        return part
    remaining = iter(prices * np.ptp(part.reward_range))
    for guardrail in examination.terms.guardrails:
        own = [next(remaining) for _ in guardrail.segments]
        penalties += sum(
            price * harm[rows] for price, harm in zip(own, guardrail.harms(examination.gross), strict=True)
        )
        most += max(own)
    low, high = part.reward_range
    if part.lower_is_better:
        return with_records(part, rewards=part.rewards + penalties, reward_range=(low, high + most))
    return with_records(part, rewards=part.rewards - penalties, reward_range=(low - most, high))
