import numpy as np
import polars as pl
import pytest

from ktflow.kt_models.features.rows import encode_rows
from ktflow.kt_models.features.vocabulary import count_tags, fit_vocabulary

SET, SETS_A_CONCEPT, QUESTIONS = 10, 5, 300


def practice(seed=0, within=SET):
    """Each student answers a few questions drawn from one run of `within` numbers."""
    rng = np.random.default_rng(seed)
    number = (within * rng.integers(QUESTIONS // within, size=(900, 1)) + rng.integers(within, size=(900, 6))).ravel()
    return pl.DataFrame({"number": number}).select(
        student=(pl.int_range(pl.len()) // 6).cast(pl.String),
        position=pl.int_range(pl.len()) % 6,
        question=pl.col("number").cast(pl.String),
        concepts=pl.concat_list((pl.col("number") // (SET * SETS_A_CONCEPT)).cast(pl.String)),
        correct=pl.lit(1, pl.Int8),
        template="t" + (pl.col("number") // SET).cast(pl.String),
    )


def hashed(log):
    return log.with_columns(question=pl.format("{}-{}", pl.col("question").hash(), "question"))


def fitted(log, known=None):
    return fit_vocabulary(count_tags(log.lazy()), log, known)


def changes_of_set(vocabulary):
    in_order = np.array(vocabulary.questions)[np.argsort(vocabulary.places)]
    return np.count_nonzero(np.diff([int(name.rpartition("-")[2]) // SET for name in in_order]))


def test_ids_that_give_an_order_are_followed():
    vocabulary = fitted(practice())
    assert vocabulary.questions == list(map(str, range(QUESTIONS))) and not vocabulary.learnt_places


@pytest.mark.parametrize("seed", range(3))
def test_hashed_questions_that_are_met_together_become_neighbours(seed):
    assert changes_of_set(fitted(hashed(practice(seed)).drop("template"))) == QUESTIONS // SET - 1


def test_a_column_of_groups_tells_what_the_histories_do_not():
    log = hashed(practice(within=SET * SETS_A_CONCEPT)).with_columns(key=pl.col("question").hash() % 40)
    assert changes_of_set(fitted(log.drop("template"))) > QUESTIONS / 2
    assert changes_of_set(fitted(log)) == QUESTIONS // SET - 1


def test_an_update_keeps_each_index_and_places_new_questions_among_their_own():
    log = hashed(practice()).drop("template")
    early = log.filter(~pl.col("question").str.ends_with("7"))
    known = fitted(early.with_columns(position=pl.int_range(pl.len()).over("student")))
    grown = fitted(log, known)
    assert grown.questions[: len(known.questions)] == known.questions and len(grown.questions) == QUESTIONS
    assert changes_of_set(grown) == QUESTIONS // SET - 1


def test_an_unseen_hashed_question_goes_amid_its_concepts():
    vocabulary = fitted(log := hashed(practice()))
    own = log.filter(pl.col("concepts").list.first() == "3")
    slots = encode_rows(own, vocabulary, []).slot
    (unseen,) = encode_rows(own.head(1).with_columns(question=pl.lit("new")), vocabulary, []).slot
    assert slots.min() < unseen < slots.max()
