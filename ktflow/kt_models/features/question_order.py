"""An order in which related questions are neighbours, for a log whose ids do not give one.

It rests on which questions students meet one after the other, and on no outcome.
"""

import numpy as np
import polars as pl
import polars.selectors as cs

from ktflow.interactions.table import REQUIRED_COLUMNS
from ktflow.kt_models.base.corpus import Array

STEP_WEIGHTS = (1.0, 0.5)  # of the link between questions that are met one step apart, and two
DEGREE_POWER = 0.75  # a link counts for less between clusters that have many
MAX_ROUNDS = 60
MIN_QUESTIONS = 100  # with fewer, each has many answers of its own, and chance could pass for order
NEAR_SHARE = 1 / 8  # of all questions; two drawn at random are a median of 0.29 apart
ALIKE = 0.25  # of the way from chance to always
GROUP_AGREEMENT = 0.95


def ids_are_opaque(sample: pl.DataFrame, question: Array, concepts: Array) -> bool:
    """Whether neighbours in id order neither share their concepts nor are met together, as with hashes or UUIDs.

    `question` is each row's place in id order, and `concepts` numbers the questions' sets of concepts in that order.
    """
    steps = np.abs(np.diff(question))[sample["position"].to_numpy()[1:] > 0]
    if len(concepts) < MIN_QUESTIONS or not steps.any():
        return False
    chance = np.square(np.bincount(concepts) / len(concepts)).sum()
    share_concepts = (np.diff(concepts) == 0).mean() > chance + ALIKE * (1 - chance)
    return not share_concepts and np.median(steps[steps > 0]) > NEAR_SHARE * len(concepts)


def learn_order(sample: pl.DataFrame, question: Array, concepts: Array) -> Array:
    """The questions by their concepts, then by their group if a column gives one, then by cluster within cluster."""
    position, links = sample["position"].to_numpy(), []
    for step, weight in enumerate(STEP_WEIGHTS, 1):
        one, other = question[step:], question[:-step]
        linked = (position[step:] >= step) & (concepts[one] == concepts[other])
        links.append((one[linked], other[linked], np.full(linked.sum(), weight)))
    one, other, weights = map(np.concatenate, zip(*links, strict=True))
    levels = _clusters(np.append(one, other), np.append(other, one), np.tile(weights, 2), len(concepts))
    place = np.argsort(np.lexsort((*levels, concepts)))
    group = _groups(sample, question, concepts)
    middle = np.bincount(group, place) / np.bincount(group).clip(1)
    return np.lexsort((place, group, middle[group], concepts))


def _clusters(one: Array, other: Array, weight: Array, size: int) -> list[Array]:
    """Each question's cluster after each round, in which two clusters merge if each is the other's strongest link."""
    levels, degree = [np.arange(size)], np.bincount(one[one != other], weight[one != other], size)
    while len(levels) <= MAX_ROUNDS and (apart := one != other).any():
        edges, edge = np.unique(one[apart] * size + other[apart], return_inverse=True)
        (one, other), weight = np.divmod(edges, size), np.bincount(edge, weight[apart])
        by_strength = np.lexsort((-weight / (degree[one] * degree[other]) ** DEGREE_POWER, one))
        strongest = by_strength[np.diff(one, prepend=-1) != 0]
        own, partner = np.arange(size), np.arange(size)
        partner[one[strongest]] = other[strongest]
        merged = np.where(partner[partner] == own, np.minimum(own, partner), own)
        one, other, degree = merged[one], merged[other], np.bincount(merged, degree, size)
        levels.append(merged[levels[-1]])
    return levels


def _groups(sample: pl.DataFrame, question: Array, concepts: Array) -> Array:
    """Each question's value in the finest column that sorts questions into groups, such as a template or a problem set.

    Such a column has one value for each question, and mostly one set of concepts for each value. A question without a
    value is a group of its own.
    """
    best, most = np.arange(len(concepts)), 0
    for column in sample.select(cs.exclude(*REQUIRED_COLUMNS, "time", "bundle", "split")):
        rows = pl.DataFrame({"question": question, "value": column}).drop_nulls()
        own = rows.group_by("question").agg(pl.min("value"), agrees=pl.min("value") == pl.max("value"), n=pl.len())
        own = own.with_columns(concepts=concepts[own["question"].to_numpy()])
        groups, repeated = own["value"].n_unique(), own.filter(pl.col("n") > 1)["agrees"]
        nested = own.group_by("value", "concepts").len().group_by("value").agg(pl.max("len"))["len"].sum()
        if most < groups <= len(own) / 2 and repeated.sum() > GROUP_AGREEMENT * len(repeated) and 2 * nested > len(own):
            best, most = np.arange(len(concepts)), groups
            best[own["question"].to_numpy()] = len(concepts) + own["value"].rank("dense").to_numpy()
    return best
