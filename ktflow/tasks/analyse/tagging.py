"""Finds questions whose answers follow students' strength on another concept, and not that on their own."""

import numpy as np
from scipy.sparse import csr_array

from ktflow.kt_models.base.corpus import Array
from ktflow.tasks.analyse.ability import LOCAL_PRECISION, Rasch
from ktflow.tasks.analyse.answers import Answers

LEAST_STUDENTS = 100
MOST_CONCEPTS = 500  # the most answered are the candidates
ODDS = 20.0  # how much better the other concept must explain the answers, for each candidate that there is
EVIDENT, ABSENT = 3.0, 1.0  # in standard errors: the least link to the other concept, and the most to its own


def better_concepts(answers: Answers, rasch: Rasch, students: Array) -> dict[int, int]:
    """question -> concept. `students` is the number who answered each question."""
    tags, judged = answers.tags, np.flatnonzero(students >= LEAST_STUDENTS)
    if not (answers.has_questions and len(judged) and len(answers.concepts) > 1):
        return {}
    residual, weight = rasch.residual[tags.row], rasch.weight[tags.row]
    pair_residual, pair_weight = np.bincount(tags.pair, residual), np.bincount(tags.pair, weight)

    question = answers.question[tags.row]
    own = (pair_residual[tags.pair] - residual) / (pair_weight[tags.pair] - weight + LOCAL_PRECISION)
    own_information = np.bincount(question, weight * own**2, len(students))[judged]
    own_score = np.bincount(question, residual * own, len(students))[judged]

    firsts = tags.opportunity == 0
    where = answers.student[tags.row[firsts]], tags.concept[firsts]
    shape = len(rasch.ability), len(answers.concepts)
    candidates = np.argsort(-np.bincount(tags.concept), kind="stable")[:MOST_CONCEPTS]
    strength = csr_array((pair_residual / (pair_weight + LOCAL_PRECISION), where), shape)[:, candidates]
    residuals, weights = (
        csr_array((values, (answers.question, answers.student)))[judged] for values in (rasch.residual, rasch.weight)
    )
    score, information = (residuals @ strength).toarray(), (weights @ strength.power(2)).toarray() + 1e-9
    tagged = csr_array((np.ones(len(question)), (question, tags.concept)), (len(students), shape[1]))
    # Log likelihoods, had the question followed a concept as closely as this log's questions follow their own.
    usual = max(own_score.sum() / (own_information.sum() + 1), 0)
    fits, own_fit = (usual * s - usual**2 * i / 2 for s, i in ((score, information), (own_score, own_information)))
    fits[(tagged[judged][:, candidates].toarray() > 0) | (score < EVIDENT * np.sqrt(information))] = -np.inf
    best = fits.argmax(axis=1)
    found = fits.max(axis=1) - own_fit > np.log(ODDS * len(candidates))
    found &= own_score < ABSENT * np.sqrt(own_information)
    return dict(zip(judged[found].tolist(), candidates[best[found]].tolist(), strict=True))
