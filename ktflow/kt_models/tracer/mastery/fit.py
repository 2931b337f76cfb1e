"""Fits mastery on real returns: a student leaves a concept, and later answers a question on it again."""

from dataclasses import replace

import numpy as np
from scipy.optimize import Bounds, minimize

from ktflow.kt_models.base.corpus import UNKNOWN_CONCEPT, Array
from ktflow.kt_models.base.scores import logit, sigmoid
from ktflow.kt_models.features.featurizer import Featurizer
from ktflow.kt_models.features.rows import Rows
from ktflow.kt_models.tracer.mastery.evidence import Evidence, Record
from ktflow.kt_models.tracer.mastery.model import MasteryModel, doubt, rate_logits

AWAY = 20  # more answers than this on other concepts make the next one a return, as a break does
FIRST_WEIGHT = 0.1  # of a student's first answer on a concept, against a return. It sets the level of untried concepts
FITTED_ROWS = 1_000_000
# Prior deviations: of each weight, of ability's, of the rate's, of the intercept, and of a concept's offset.
DEVIATIONS, OFFSET_DEVIATION = np.array([*[0.25] * 8, 2.0, 0.25, 1.0]), 0.4
LEAST = np.array([0.12, 0.12, *[0] * 8, -np.inf])  # the first two, so that every answer counts for something
VARIANCE_PRIOR = 5.0  # the default variance counts for about 100 returns
EVIDENT = 2.0  # the gain in log likelihood from which forgetting is believed


def fit_mastery(featurizer: Featurizer, rows: Rows, view: Array) -> MasteryModel:
    """`view` picks statistics that do not rest on a row's own student."""
    chosen = rows.student <= rows.student[:FITTED_ROWS].max()
    record = Record(featurizer, rows.take(chosen), view[chosen])
    rows = record.rows
    is_known = (record.key > UNKNOWN_CONCEPT) & (record.key < featurizer.vocabulary.concept_count)
    entry = np.flatnonzero(((record.away > AWAY) | record.after_break) & is_known)
    row, key, is_return = record.row[entry], record.key[entry], record.continues[entry]
    before = np.where(rows.visible[row] > 0, row - rows.position[row] + rows.visible[row] - 1, -1)
    # A return is predicted from the moment when the student left.
    evidence = record.at(np.where(is_return, record.row[entry - 1], before), key)
    model = _fit_weights(
        evidence, rate_logits(featurizer), key, rows.correct[row], np.where(is_return, 1, FIRST_WEIGHT)
    )
    logits, gain = model.logits(evidence, model.levels(featurizer, key))
    absence = rows.seconds[row] - evidence.last_right
    timed = is_return & (absence > 0)
    model = _fit_forgetting(model, logits[timed], gain[timed], absence[timed], rows.correct[row][timed])
    return replace(model, variance=_fit_variance(record, entry, logits, evidence))


def _fit_weights(evidence: Evidence, rates: Array, concept: Array, correct: Array, weight: Array) -> MasteryModel:
    prior = MasteryModel()
    inputs = np.column_stack([evidence.inputs, rates[concept], np.ones(len(concept))])
    size = inputs.shape[1]
    centre = np.array([*prior.weights, prior.rate_weight, prior.intercept, *np.zeros(len(rates))])
    deviation = np.append(DEVIATIONS, np.full(len(rates), OFFSET_DEVIATION))

    def loss(standard: Array) -> tuple[float, Array]:
        values = centre + deviation * standard
        logits = inputs @ values[:size] + values[size:][concept]
        error = weight * (sigmoid(logits) - correct)
        gradient = np.append(error @ inputs, np.bincount(concept, error, len(rates)))
        return weight @ _losses(logits, correct) + standard @ standard / 2, deviation * gradient + standard

    least = np.append(LEAST, np.full(len(rates), -np.inf))
    bounds = Bounds((least - centre) / deviation, np.inf)
    standard = minimize(loss, np.zeros(len(centre)), jac=True, method="L-BFGS-B", bounds=bounds).x
    *weights, rate_weight, intercept = (values := (centre + deviation * standard).round(4))[:size].tolist()
    return MasteryModel([abs(value) for value in weights], rate_weight, intercept, values[size:].tolist())


def _fit_forgetting(model: MasteryModel, logits: Array, gain: Array, absence: Array, correct: Array) -> MasteryModel:
    """The weights hold for the usual absence. This asks whether less is left of the gain after longer ones."""
    if not len(absence):
        return model
    usual = float(np.exp(np.log(absence).mean()))

    def loss(values: Array) -> float:
        scale, forgetting = values
        return _losses(logits + gain * (scale * (1 + absence / usual) ** -forgetting - 1), correct).sum()

    none, some = (minimize(loss, [1, 0], bounds=[(0, 3), (0, most)]) for most in (0, 1))
    return (
        replace(model, forgetting=round(float(some.x[1]), 4), usual_absence=usual)
        if none.fun - some.fun > EVIDENT
        else model
    )


def _fit_variance(record: Record, entry: Array, logits: Array, evidence: Evidence) -> float:
    """The first two answers of a visit share what mastery has missed, so their errors' covariance measures it."""
    rows, second = record.rows, (entry + 1).clip(max=len(record.row) - 1)
    pair = np.stack([record.row[entry], record.row[second]])
    paired = (second > entry) & record.continues[second] & (record.away[second] <= AWAY) & ~record.after_break[second]
    if len(np.unique(rows.question)) > len(np.unique(rows.concept_set)):  # the log has questions
        paired &= rows.question[pair[0]] != rows.question[pair[1]]  # a second try is no fresh evidence
    ease = logit(record.expected[record.row])
    ease -= (np.bincount(record.key, ease) / np.bincount(record.key).clip(1))[record.key]
    p = sigmoid(logits + ease[np.stack([entry, second])])
    covariance = (rows.correct[pair] - p).prod(0) @ paired
    slope = ((p * (1 - p)).prod(0) * doubt(evidence.attempts)) @ paired
    return round(
        float(np.clip((covariance + VARIANCE_PRIOR * MasteryModel.variance) / (slope + VARIANCE_PRIOR), 0.1, 4)), 4
    )


def _losses(logits: Array, correct: Array) -> Array:
    return np.logaddexp(0, logits) - correct * logits
