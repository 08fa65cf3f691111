"""A user's own bound or learner, named as `my_module:MyBound`, and what can be checked of its contract."""

import inspect
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import invalidate_caches
from typing import Any

import numpy as np

from banditcert.bounds.base import Bound, Objective
from banditcert.core.arrays import Floats
from banditcert.core.errors import InputError
from banditcert.core.feedback import Feedback
from banditcert.core.own_code import resolve
from banditcert.learning.learner import Fitted, Learner
from banditcert.learning.training_data import TrainingData
from banditcert.models.scorer import Scorer

_ROWS, _ACTIONS, _FITS = 1000, 4, 3


def imported(method: str) -> Any:
    """What `module:Class` names, or an InputError that says why it cannot be found."""
    if not re.fullmatch(r"\w+(\.\w+)*:\w+", method) or method.partition(":")[0].endswith(".py"):
        raise InputError(f"The method {method!r} must be named like my_module:MyBound, with no folder and no .py.")
    invalidate_caches()  # the file may have been written since Python last looked in the folder
    with blamed_on(method, "could not be imported from the working folder or an installed package"):
        return resolve(method)


def own_class(method: str) -> type[Objective] | type[Learner]:
    """The class that the method names, or an InputError that says why it cannot be used."""
    found = imported(method)
    if not (inspect.isclass(found) and issubclass(found, Objective | Learner)):
        raise InputError(f"{method} must be a subclass of Bound, Objective or Learner. See docs/own-methods.md.")
    if inspect.isabstract(found):
        raise InputError(f"{method} must define {' and '.join(sorted(found.__abstractmethods__))}.")
    return found


@contextmanager
def blamed_on(method: str, failure: str) -> Iterator[None]:
    """Turn any failure of the user's code into an InputError that says where it happened."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        stem = method.partition(":")[0].rpartition(".")[2]
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.endswith(f"{stem}.py")]
        where = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
        raise InputError(f"{method} {failure}. {type(error).__name__}: {error}{where}") from error


def check_objective(method: str, kind: type[Objective], **settings: Any) -> None:
    """Call each part of an objective on a small log, as the trainer and the certificate would."""
    with blamed_on(method, "failed on a small trial log"), np.errstate(all="ignore"):
        objective = kind(rows=_ROWS, **settings)
        means = _means(method, objective, costs=-(np.arange(_ROWS) % 2.0))
        # The trainer differentiates by giving the means a tiny imaginary part.
        loss = np.asarray(objective.loss(means + 1e-20j, np.ones(_FITS, complex), objective.lambdas()[:, None]))
        if loss.shape != (_FITS,) or not np.isfinite(loss).all():
            raise InputError(f"{method} must give one finite loss for each of {_FITS} fits, but gave {loss!r}.")
        if not loss.imag.any():
            raise InputError(f"{method} has no gradient in `means`. Use arithmetic and namespace(kl)'s functions.")
        if isinstance(objective, Bound):
            bound = objective.certifier()
            means = _means(method, bound, costs=np.zeros(_ROWS))
            if not (bound.limit(means, np.ones(_FITS), bound.lambdas()[:, None]) >= -1e-9).all():
                raise InputError(
                    f"{method} is no upper limit on the cost: it is below 0 on a log whose costs are all 0. "
                    "Costs are minus the rewards, so check its signs."
                )


def _means(method: str, objective: Objective, costs: Floats) -> Floats:
    """(terms, fits), for a uniform policy and logger."""
    uniform = np.full((_ROWS, _ACTIONS), 1 / _ACTIONS)
    logged, on_all = objective.weights(Feedback(np.arange(_ROWS) % _ACTIONS, costs, uniform[:, 0], uniform))
    for name, weights, shape in (("logged_weights", logged, (_ROWS,)), ("action_weights", on_all, uniform.shape)):
        if not isinstance(weights, list | tuple) or any(np.shape(each) != shape for each in weights):
            raise InputError(f"{method}: {name} must return a list of arrays, each of the shape of its argument.")
    means = [np.mean(each) / _ACTIONS for each in logged] + [np.mean(each) for each in on_all]
    return np.tile(np.array(means)[:, None], _FITS)


def check_fitted(method: str, fitted: Any, training: TrainingData) -> None:
    """What a user's learner returned must score each action."""
    if not isinstance(fitted, Fitted) or not isinstance(fitted.scorer, Scorer):
        raise InputError(f"{method}: fit must return Fitted(scorer), with a Scorer such as LinearScorer.")
    with blamed_on(method, "gave a scorer that cannot score the log's features"):
        sample = training.sample_for(fitted.scorer, most_rows=2, most_cells=0)
        scores = np.asarray(fitted.scorer.candidate_scores(sample.features, sample.candidates))
    if scores.shape != (wanted := (2, sample.candidates.width)) or not np.isfinite(scores).all():
        raise InputError(f"{method}: the scores of 2 rows must be finite and of the shape {wanted}, not {scores!r}.")
