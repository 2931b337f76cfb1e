import pytest
import torch

from ktflow.kt_models.maskt.noise import SPAN, Restoration, corrupt, earlier_twin


def only(batch, **settings):
    torch.manual_seed(0)
    return corrupt(batch, Restoration(**{"fragmentation": 0, "discrepancy": 0, "reordering": 0, **settings}))


def moved(source):
    return source != torch.arange(source.shape[1])


def test_fragmentation_hides_its_share_of_the_answers_and_leaves_the_questions(batch):
    noise = only(batch, fragmentation=0.3)
    assert noise.answer_hidden[batch.mask].float().mean() == pytest.approx(0.3, abs=0.03)
    assert not (noise.question_hidden | moved(noise.question_from) | moved(noise.answer_from)).any()


def test_a_twin_is_the_latest_row_on_the_question_or_else_on_its_concepts():
    question = torch.tensor([[5, 6, 5, 7, 0, 0, 8]])
    concepts = torch.tensor([[[2, 5], [2, 5], [2, 5], [3, 4], [2, 5], [3, 0], [3, 0]]])
    assert earlier_twin(question, concepts).tolist() == [[0, 0, 0, 3, 2, 5, 5]]


def test_discrepancy_hides_one_answer_of_each_contradicting_pair_and_no_other(batch):
    hidden, twin = only(batch, discrepancy=1).answer_hidden, earlier_twin(batch.question, batch.concepts)
    student, later = (batch.mask & (batch.correct != batch.correct.gather(1, twin))).nonzero(as_tuple=True)
    earlier = twin[student, later]
    assert (hidden[student, earlier] | hidden[student, later]).all()
    assert 0.5 < hidden.sum() / len(later) <= 1
    assert abs(hidden[student, earlier].sum() - hidden[student, later].sum()) < 0.1 * len(later)
    hidden[student, earlier] = hidden[student, later] = False
    assert not hidden.any()


def test_reordering_shifts_answers_both_ways_against_their_questions_and_loses_none(batch):
    noise, places = only(batch, reordering=0.3), torch.arange(batch.mask.shape[1])
    assert (noise.answer_from.sort(1).values == places).all()
    assert set((noise.answer_from - places).unique().tolist()) == {1 - SPAN, -1, 0, 1, SPAN - 1}
    assert moved(noise.answer_from)[batch.mask].float().mean() == pytest.approx(0.3, abs=0.06)
    assert not (moved(noise.answer_from) & ~batch.mask).any()
    assert not (moved(noise.question_from) | noise.answer_hidden).any()


def test_bart_noise_moves_and_hides_whole_interactions_in_spans(batch):
    noise = only(batch, noise="bart", fragmentation=0.3, reordering=0.3)
    assert noise.question_from.equal(noise.answer_from)
    assert moved(noise.question_from).any()
    assert noise.question_hidden.equal(noise.answer_hidden)
    assert noise.answer_hidden[:, 1:][(noise.answer_hidden & batch.mask)[:, :-1]].float().mean() > 0.7


@pytest.mark.parametrize(("masks", "alike"), [("static", True), ("dynamic", False)])
def test_only_static_masks_repeat(batch, masks, alike):
    first, second = (corrupt(batch, Restoration(masks=masks)) for _ in range(2))
    assert first.answer_hidden.equal(second.answer_hidden) == alike
    assert first.answer_from.equal(second.answer_from) == alike
