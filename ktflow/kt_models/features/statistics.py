"""What a set of training students says about each question, concept and column value, and the features that follow."""

import numpy as np

from ktflow.kt_models.base.corpus import Array
from ktflow.kt_models.base.scores import logit
from ktflow.kt_models.features.columns import Column
from ktflow.kt_models.features.related import situation
from ktflow.kt_models.features.rows import Named, Rows, in_group
from ktflow.kt_models.features.vocabulary import Vocabulary

Statistics = dict[str, Array]

ABILITY_PRIOR = 8.0  # answers
LEVEL_PRIOR = 30.0  # answers
SLOPE_PRIOR = 6.0  # summed squares of residuals: about 30 answers
NEARBY_SPANS = (1, 3, 10, 40, 160)  # questions either side in id order; ids given out together often share a template
# The columns of the "question" table after its answers, right answers and adjusted right answers.
QUESTION_TRAITS = (
    "audience",
    "discrimination",
    "neighbours",
    "second_neighbours",
    "previous_rate",
    "previous_answer",
    "next_answer",
    "fixed_order",
)
# These groups come in handy units and are not standardised, so nothing in them rests on a training row's own student.
UNSCALED_GROUPS = ("difficulty", "question_traits")
RATE_LIMITS = (0.02, 0.98)


def fit_statistics(rows: Rows, vocabulary: Vocabulary, columns: list[Column], prior: float) -> Statistics:
    """`prior` is the weight, in answers, of a question's concepts in its success rate."""
    questions, question, correct = vocabulary.question_count, rows.question, rows.correct
    answers, right = np.bincount(question, minlength=questions), np.bincount(question, correct, questions)
    concept_rate, row_prior = _concept_rates(rows, correct, vocabulary, prior)
    residual = correct - (right[question] + prior * row_prior) / (answers[question] + prior)

    # A question that only strong students meet is harder than its success rate says.
    ability = _mean_of_others(rows.student, residual)
    same_concepts = np.unique(rows.student * len(rows.concept_sets) + rows.concept_set, return_inverse=True)[1]
    ability += _mean_of_others(same_concepts, residual - ability)
    adjusted = correct - ability
    adjusted_concept_rate, row_prior = _concept_rates(rows, adjusted, vocabulary, prior)
    ease = _shrunk_mean(question, adjusted - row_prior, questions, prior)  # beyond its concepts'
    evidence = answers / (answers + prior)
    rate = row_prior + ease[question]

    traits = {
        "audience": 5 * _shrunk_mean(question, ability, questions, prior),
        "discrimination": 30 * _shrunk_mean(question, residual * ability, questions, 4 * prior),
        **_sequence_traits(rows, ease, evidence, rate, prior),
    }
    counts = [answers, right, np.bincount(question, adjusted, questions)]
    statistics = {
        "concept": np.column_stack([concept_rate, adjusted_concept_rate]),
        "question": np.column_stack([*counts, *(traits[name] for name in QUESTION_TRAITS)]),
        "nearby": _nearby(ease, evidence, vocabulary.places),
        "carry_over": _carry_over(rows, correct - rate, ability, questions),
        **{f"column/{item.name}": _column_table(rows, item, correct - rate, questions, prior) for item in columns},
    }
    return {name: table.astype(np.float32) for name, table in statistics.items()}


def _shrunk_mean(index: Array, values: Array, size: int, prior: float) -> Array:
    return np.bincount(index, values, size) / (np.bincount(index, minlength=size) + prior)


def _mean_of_others(group: Array, values: Array) -> Array:
    return (np.bincount(group, values)[group] - values) / (np.bincount(group)[group] + ABILITY_PRIOR)


def _concept_rates(rows: Rows, values: Array, vocabulary: Vocabulary, prior: float) -> tuple[Array, Array]:
    """Each concept's mean of `values`, and for each row the mean of its concepts'."""
    overall = (values.sum(dtype=np.float64) + 1) / (len(values) + 2)
    rates = overall + _shrunk_mean(rows.pair_concept, values[rows.pairs[0]] - overall, vocabulary.concept_count, prior)
    return rates, rows.mean_over_concepts(rates[rows.pair_concept])


def _sequence_traits(rows: Rows, ease: Array, evidence: Array, rate: Array, prior: float) -> dict[str, Array]:
    """Passes messages along the graph that joins two questions when a student meets one after the other."""
    size = len(ease)
    later = np.flatnonzero((rows.position[1:] > 0) & (rows.question[1:] != rows.question[:-1])) + 1
    source, target = rows.question[later - 1], rows.question[later]
    here, there = np.concatenate([source, target]), np.concatenate([target, source])
    neighbours = np.bincount(here, ease[there], size) / (np.bincount(here, evidence[there], size) + 1)
    _, edge, repeats = np.unique(source * size + target, return_inverse=True, return_counts=True)
    overall = rows.correct.sum(dtype=np.float64) / max(len(rows), 1)
    return {
        "neighbours": 5 * neighbours,
        "second_neighbours": 5 * _shrunk_mean(here, neighbours[there], size, 1),
        "previous_rate": 3 * _shrunk_mean(target, rate[later - 1] - overall, size, 1),
        "previous_answer": 3 * _shrunk_mean(target, rows.correct[later - 1] - overall, size, prior),
        "next_answer": 3 * _shrunk_mean(source, rows.correct[later] - overall, size, prior),
        "fixed_order": np.bincount(target, repeats[edge] - 1, size) / (np.bincount(target, minlength=size) ** 2 + 1),
    }


def _nearby(ease: Array, evidence: Array, places: Array) -> Array:
    """[slots, spans + 1] the mean ease of the other questions around each slot of the id order, and the blend of those
    that best predicts a question's own. Where the order means nothing, the blend is close to 0."""
    by_slot = np.zeros((2, 2 * len(ease) - 1))
    by_slot[:, 2 * places + 1] = ease[1:], evidence[1:]
    smoothed = []
    for span in NEARBY_SPANS:
        reach = 10 * span
        kernel = np.exp(-np.abs(np.arange(-reach, reach + 1)) / (2 * span))
        kernel[reach] = 0
        size = 2 ** (by_slot.shape[1] + 2 * reach).bit_length()
        convolved = np.fft.irfft(np.fft.rfft(by_slot, size) * np.fft.rfft(kernel, size))
        total, weight = convolved[:, reach : reach + by_slot.shape[1]]
        smoothed.append(5 * total / (weight + 0.5))
    table = np.column_stack(smoothed)
    known = table[2 * places + 1]
    blend = np.linalg.solve((known.T * evidence[1:]) @ known + 0.5 * np.eye(len(smoothed)), known.T @ ease[1:])
    return np.column_stack([table, table @ blend])


def _carry_over(rows: Rows, residual: Array, ability: Array, questions: int) -> Array:
    """[questions, 2 * situations] how much more than others each question's answers follow the situation; its mean."""
    now = situation(rows, residual)
    shared = np.vstack([now, ability])
    own = residual - np.linalg.solve(shared @ shared.T + np.eye(len(shared)), shared @ residual) @ shared
    means = np.array([_shrunk_mean(rows.question, values, questions, 2) for values in now])
    slopes = [
        np.bincount(rows.question, centred * own, questions)
        / (np.bincount(rows.question, centred**2, questions) + SLOPE_PRIOR)
        for centred in now - means[:, rows.question]
    ]
    return np.column_stack([*slopes, *means])


def _column_table(rows: Rows, column: Column, residual: Array, questions: int, prior: float) -> Array:
    """For a quantity, each question's typical value. For a category, each level's effect on an answer."""
    values = rows.values[column.name]
    present = ~np.isnan(values)
    if not column.levels:
        return _shrunk_mean(rows.question[present], values[present], questions, prior)
    if column.role == "outcome":  # its own answer is known by then: what counts is the next
        present &= np.roll(rows.position, -1) > 0
        residual = np.roll(residual, -1)
    effects = 10 * _shrunk_mean(
        values[present].astype(np.int64), residual[present], len(column.levels) + 1, LEVEL_PRIOR
    )
    effects[0] = 0
    return effects


def difficulty_features(rows: Rows, statistics: Statistics, view: Array, prior: float) -> tuple[Named, Array]:
    """The features, and each row's expected success for an average student. `view` picks each row's statistics."""
    concept_rate, adjusted_concept_rate = rows.mean_over_concepts(
        statistics["concept"][view[rows.pairs[0]], rows.pair_concept].T
    )
    answers, right, adjusted_right, *traits = statistics["question"][view, rows.question].T
    *nearby, nearby_ease = statistics["nearby"][view, rows.slot].T
    rate = (right + prior * concept_rate) / (answers + prior)
    guess, weight = adjusted_concept_rate + nearby_ease, 2 * prior  # a better guess, which deserves more weight
    expected = np.clip((adjusted_right + weight * guess) / (answers + weight), *RATE_LIMITS)
    difficulty = {
        "difficulty": -logit(np.clip(rate, *RATE_LIMITS)),
        "adjusted_difficulty": -logit(expected),
        "concept_difficulty": -logit(np.clip(adjusted_concept_rate, *RATE_LIMITS)),
        "question_answers": np.log1p(answers) / 2 - 1.5,
    }
    question_traits = {
        **dict(zip(QUESTION_TRAITS, traits, strict=True)),
        **{f"nearby_{span}": values for span, values in zip(NEARBY_SPANS, nearby, strict=True)},
    }
    return in_group("difficulty", difficulty) + in_group("question_traits", question_traits), expected
