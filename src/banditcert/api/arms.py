"""The fixed arms of a test. They need no training, so every row may certify them."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from banditcert.api.baselines import Baseline, is_named
from banditcert.api.examination import Examination
from banditcert.api.policies import Always
from banditcert.certification.claims import divided
from banditcert.certification.single_actions import SingleActions
from banditcert.certification.targets import SingleActionTarget, action_numbers, player_target
from banditcert.core.arrays import Mask
from banditcert.core.certificate import BEST_ACTION, LOGGER, Certificate
from banditcert.features.encoded_log import EncodedLog
from banditcert.features.survey import fit_encoding
from banditcert.logs.ids import ActionId, id_text
from banditcert.serving.player import Player

_MOST_ARMS, _MOST_TRIED = 50, 4


class Arms:
    """The arms that could be played for everyone, in place of a learned policy.

    There are some only where the baseline is a control, or the logger of a test with one, and every row offers them.
    """

    def __init__(self, examination: Examination, floor: float = 0.0, playable: Mask | bool = True) -> None:
        self._examination, log = examination, examination.source.log
        baseline, costs = examination.baseline, examination.terms.costs
        is_chosen = is_named(examination.terms.baseline, BEST_ACTION)  # by some rows, which cannot then judge it
        control = costs.control if baseline.name == LOGGER or is_chosen else baseline.action
        is_test = control is not None and not log.records.offers_vary and len(log.action_ids) <= _MOST_ARMS
        is_test = is_test and id_text(control) in map(id_text, log.action_ids)  # a saved policy's may be no arm here
        self._control = control if is_test and not (examination.vetted.fault or log.spec.estimated) else None
        self._rivals: list[int] = []
        if self._control is not None and not is_chosen:
            is_rival = costs.allow_everyone(log.action_ids, floor) & playable
            is_rival[action_numbers(log, [control])] &= baseline.name == LOGGER
            self._rivals = np.flatnonzero(is_rival).tolist()

    @property
    def for_learned(self) -> Examination:
        """The learned policy has half of δ, if the arms need the other half."""
        return self._examination.with_delta(divided(self._examination.terms.delta, 1 + bool(self._rivals)))

    def best(self, learned: Certificate, playing: Callable[[ActionId], Player]) -> tuple[Certificate, ActionId | None]:
        """The certificate that shows most gain, with its arm if it is that of a policy `playing` one."""
        if not self._rivals or learned.certified_by == "nothing":
            return learned, None
        delta = self._examination.terms.delta
        shared = "The learned policy and the fixed arms share δ, so the best of them may be picked."
        for arm, rival in self._certified_arms(learned, playing):
            if rival.verdict == "better" and rival.merit > learned.merit:
                note = f"One action for everyone is certified to gain more than the learned policy. {shared}"
                return replace(rival, delta=delta, notes=[*rival.notes, note]), arm
        return replace(learned, delta=delta, notes=[*learned.notes, shared]), None

    def _certified_arms(
        self, learned: Certificate, playing: Callable[[ActionId], Player]
    ) -> Iterator[tuple[ActionId, Certificate]]:
        """The likeliest to win first. Each has its share of δ, whether or not it is worth a try."""
        examination = self._examination.on_every_row()
        examination = examination.with_delta(divided(examination.terms.delta, 2 * len(self._rivals)))
        log = examination.source.log
        singles = SingleActions.of(log, examination.vetted.rows)
        to_beat = np.average(log.unit_rewards(), weights=log.records.weights)
        if examination.baseline.action is not None:
            to_beat = singles.values[action_numbers(log, [self._control])[0]]
        to_beat += (learned.verdict == "better") * learned.improvement_lower / np.ptp(log.reward_range)
        for arm in sorted(self._rivals, key=lambda arm: -singles.merits[arm])[:_MOST_TRIED]:
            if singles.merits[arm] > to_beat:
                target = player_target(playing(log.action_ids[arm]), log)
                yield log.action_ids[arm], examination.certificate(target, learned.method, [])

    def with_limits(self, certificate: Certificate) -> Certificate:
        """The certificate with limits on each arm's value, and on its gain over the control."""
        if self._control is None or certificate.certified_by == "nothing":
            return certificate
        examination = self._examination.on_every_row()
        log = examination.source.log
        # With no features, a pass over the log is quick.
        source = EncodedLog(log, fit_encoding(replace(log.context_columns, names=()), np.arange(1))[0])
        examination = replace(
            examination, source=source, baseline=Baseline.resolved(Always(self._control), source, None)
        )
        found = {
            id_text(action): examination.figures(SingleActionTarget(arm, log.action_ids))
            for arm, action in enumerate(log.action_ids)
        }
        found[id_text(self._control)] |= {"gain": 0.0, "gain_lower": 0.0, "gain_upper": 0.0}
        actions = [each | found.get(id_text(each["action"]), {}) for each in certificate.actions]
        return replace(certificate, actions=actions)
