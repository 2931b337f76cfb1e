from dataclasses import replace

import numpy as np
import pytest
import torch

from ktflow.errors import UserError
from ktflow.kt_models.base.corpus import CONTRASTS, Corpus, Sequences
from ktflow.kt_models.fused import QuestionEmbedding
from ktflow.kt_models.training.monotonicity import draw_contrasts, monotonicity_penalty


def distinct_vectors(answers):
    embedding = QuestionEmbedding(Corpus([], [], 1, np.array([0, *answers]), np.zeros(2)), 4, (100, 600))
    torch.nn.init.normal_(embedding.weight)
    vectors = embedding(torch.arange(len(answers) + 1))
    assert not vectors[0].any()
    return len(vectors[1:].unique(dim=0))


def test_rare_questions_share_their_vectors_and_common_ones_do_not():
    assert distinct_vectors([2] * 499) == 10
    assert distinct_vectors([60] * 499) == 499


def test_a_column_that_screening_dropped_has_no_effect(build, corpus, batch):
    dropped = next(name for name in ("scroll_depth", "device") if name not in corpus.screening.groups)
    changed = replace(
        batch, features=batch.features + torch.tensor([item.group == dropped for item in corpus.features])
    )
    screened, unscreened = build("fused").eval(), build("fused", network={"screening": False}).eval()
    assert screened(batch).equal(screened(changed))
    assert not unscreened(batch).equal(unscreened(changed))


def test_an_unknown_feature_group_is_refused_by_name(build):
    with pytest.raises(UserError, match=r"without names \['hints'\].*hint_count"):
        build("fused", network={"without": ("hints",)})


def test_the_monotonicity_penalty_falls_on_a_model_that_expects_less_after_a_right_answer(build, corpus, good_run):
    model, contrasts = (
        build("fused", network={"screening": False}),
        Sequences.load(good_run.root / "features" / CONTRASTS),
    )
    penalties = []
    for weight in (1.0, -1.0):
        model.linear.data[corpus.feature_index("last_answer")] = weight
        penalties.append(monotonicity_penalty(model, draw_contrasts(contrasts, np.random.default_rng(0))))
    assert penalties[0] == 0
    assert penalties[1] > 1


def test_training_with_the_penalty_removes_it(build, corpus, trainer, good_run):
    contrasts, penalties = Sequences.load(good_run.root / "features" / CONTRASTS), []
    for monotony in (0.0, 20.0):
        model = build("fused", network={"screening": False, "members": 1}, train={"monotony": monotony})
        model.linear.data[corpus.feature_index("last_answer")] = -0.3
        trainer.tune(model, 1, 0.5)
        penalties.append(monotonicity_penalty(model.eval(), draw_contrasts(contrasts, np.random.default_rng(0))))
    assert penalties[1] < penalties[0] / 2
