"""Each paper's defining equation, against a naive computation."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from ktflow.kt_models.base.batching import Windows
from ktflow.kt_models.base.model import answer_loss
from ktflow.workspace.params_file import Changes, changed_params, parse_params

ROWS = 14


@pytest.fixture
def student(training_rows):
    """One student's first rows. Rows 4 to 7 are a bundle, and every other row is on concepts 2 and 3."""
    start = training_rows.offsets[[np.diff(training_rows.offsets).argmax()]]
    batch = Windows(training_rows, start, np.array([ROWS]), np.zeros(1, int)).gather()
    batch.visible[0, 4:8] = 4
    concepts = torch.tensor([[2, 3], [3, 0], [2, 3], [4, 0]]).repeat(4, 1)[None, :ROWS]
    with torch.no_grad():
        yield replace(batch, concepts=concepts, correct=(torch.arange(ROWS) % 3 > 0).float()[None])


@pytest.fixture
def shaken(build):
    """A model in which no weight is zero."""

    def make(name, **changes):
        model = build(name, **changes).eval().requires_grad_(False)
        for weight in model.parameters():
            weight.add_(0.2 * torch.randn_like(weight))
        return model

    return make


def tags(batch, row):
    return [concept for concept in batch.concepts[0, row].tolist() if concept]


def history(batch, row):
    return range(batch.visible[0, row])


def assert_close(found, expected):
    torch.testing.assert_close(found, torch.stack(expected).view_as(found).float(), atol=1e-4, rtol=1e-4)


def test_irt_predicts_the_mean_chance_under_the_posterior_of_ability(shaken, student):
    model = shaken("irt")
    ability = torch.linspace(-8, 8, 2001)
    prior = torch.distributions.Normal(model.mean, model.log_spread.exp()).log_prob(ability).exp()

    def chance(row):
        difficulty = model.concepts.weight[tags(student, row)].mean() + model.questions.weight[student.question[0, row]]
        return (ability - difficulty).sigmoid()

    expected = []
    for row in range(ROWS):
        posterior = prior
        for earlier in history(student, row):
            posterior = posterior * (chance(earlier) if student.correct[0, earlier] else 1 - chance(earlier))
        expected.append((posterior * chance(row)).sum() / posterior.sum())
    assert_close(model(student).sigmoid(), expected)


def test_ktm_is_a_factorisation_machine_over_question_concepts_wins_and_fails(shaken, student):
    model, expected = shaken("ktm"), []
    for row, question in enumerate(student.question[0]):
        entries = [(1, torch.cat([model.question_bias.weight[question], model.question_factors.weight[question]]))]
        for concept in tags(student, row):
            answers = [student.correct[0, at] for at in history(student, row) if concept in tags(student, at)]
            x = 1, np.log1p(answers.count(1)), np.log1p(answers.count(0))
            entries += zip(x, model.concepts.weight[concept].view(3, -1), strict=True)
        pairs = sum(x * y * (u[1:] @ v[1:]) for (x, u), (y, v) in combinations(entries, 2))
        expected.append(model.mean + sum(x * u[0] for x, u in entries) + pairs)
    assert_close(model(student), expected)


def test_dkt_plus_adds_reconstruction_and_waviness_to_dkts_loss(shaken, student):
    model = shaken("dkt_plus", train={"reconstruction_weight": 2, "waviness_l1": 3, "waviness_l2": 5})
    table = torch.stack([model.wrong(student.concepts)[0], model.right(student.concepts)[0]])
    states, _ = model.history.lstm(table[student.correct[0].long(), range(ROWS)])
    logits = states @ model.output.weight[:, :-1].T + model.output.weight[:, -1]
    own = torch.stack([logits[row, tags(student, row)].mean() for row in range(ROWS)])
    change = logits[1:, 1:].sigmoid() - logits[:-1, 1:].sigmoid()
    reconstruction = binary_cross_entropy_with_logits(own, student.correct[0])
    added = 2 * reconstruction + 3 * change.abs().mean() + 5 * change.square().mean()
    assert_close(model.loss(student), [answer_loss(model(student), student) + added])


def test_dkt_forget_uses_times_where_a_log_has_them_and_steps_where_not(build, corpus, student):
    timed = build("dkt_forget")
    later = student.features.clone()
    later[..., corpus.feature_index("concept_gap")] += 2
    moved = timed.bins(replace(student, features=later)) > timed.bins(student)
    assert moved[0].any(0).tolist() == [False, False, True]

    untimed = type(timed)(
        timed.config, replace(corpus, features=[one for one in corpus.features if one.needs != "time"])
    )
    for row, found in enumerate(untimed.bins(student)[0].tolist()):
        tries = [[at for at in history(student, row) if concept in tags(student, at)] for concept in tags(student, row)]
        steps = [len(history(student, row)) - rows[-1] if rows else 0 for rows in tries]
        assert found == [int(np.mean(counts)).bit_length() for counts in (list(map(len, tries)), steps)]


@pytest.mark.parametrize("name", ["dkvmn", "deep_irt"])
def test_the_memory_is_erased_added_to_and_read_slot_by_slot(shaken, student, name):
    model = shaken(name)
    memory = model.memory
    concepts, answers = memory.concepts(student.concepts)[0], memory.answers(student.concepts, student.correct)[0]
    weights, expected = memory.keys(concepts).softmax(-1), []
    for row in range(ROWS):
        slots = memory.initial
        for at in history(student, row):
            slots = slots * (1 - weights[at].outer(memory.erase(answers[at]).sigmoid()))
            slots = slots + weights[at].outer(memory.add(answers[at]).tanh())
        summary = memory.summary(torch.cat([weights[row] @ slots, concepts[row]])).tanh()
        if name == "dkvmn":
            expected.append(model.output(summary))
        else:
            expected.append(3 * model.ability(summary).tanh() - model.difficulty(concepts[row]).tanh())
    assert_close(model(student), expected)


@pytest.mark.parametrize("name", ["sakt", "saint", "akt", "cl4kt", "gikt"])
def test_every_answer_of_a_bundle_reaches_the_next_query(shaken, student, name):
    model = shaken(name)
    for row in range(4, 8):
        flipped = replace(student, correct=torch.where(torch.arange(ROWS) == row, 1 - student.correct, student.correct))
        assert model(flipped)[0, 8] != model(student)[0, 8]


def test_akt_embeds_a_question_as_its_concept_plus_difficulty_times_a_variation(shaken, student):
    model, seen = shaken("akt"), []
    model.retriever.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    model(student)
    for row, (question, answer) in enumerate(zip(student.question[0], student.correct[0].long(), strict=True)):
        c, mu = model.concepts.weight[tags(student, row)].mean(0), model.difficulty.weight[question]
        d = model.variation.weight[tags(student, row)].mean(0) + model.shared_variation
        g, h = model.answers.weight[answer], model.answer_variation.weight[answer]
        assert_close(torch.stack([seen[0][0, row], seen[1][0, row]]), [c + mu * d, c + g + mu * (d + h)])


def test_gikt_attends_over_all_pairs_of_a_state_or_recalled_interaction_and_a_question_or_concept(shaken, student):
    model = shaken("gikt", network={"recap": 2})
    questions, concepts = model.graph(student.question, student.concepts)
    interactions = model.interaction(torch.cat([questions, model.answers(student.correct.long())], -1)).relu()
    states, expected = model.history(interactions, student), []
    for row in range(ROWS):
        recalled = [at for at in history(student, row) if tags(student, at) == tags(student, row)][-2:]
        asked = questions[0, row], *concepts[0, row, : len(tags(student, row))]
        state = states[0, row] if student.visible[0, row] else model.start
        pairs = [(f, g) for f in (state, *interactions[0, recalled]) for g in asked]
        weights = torch.cat([model.student_score(f) + model.question_score(g) for f, g in pairs]).softmax(0)
        expected.append(weights @ torch.stack([f @ g for f, g in pairs]))
    assert_close(model(student), expected)


def test_cl4kt_views_crop_permute_mask_and_replace(build, student):
    def view(batch, **shares):
        off = {"crop": ROWS, "mask_share": 0, "replace_share": 0, "permute_share": 0}
        concepts, correct, _ = build("cl4kt", train=off | shares).view(batch)
        return list(zip(concepts[0, :, 0].tolist(), correct[0].tolist(), strict=True))

    rows = view(student)
    assert rows == list(zip(student.concepts[0, :, 0].tolist(), student.correct[0].tolist(), strict=True))
    assert view(student, crop=5) in [rows[start : start + 5] for start in range(ROWS - 4)]
    assert view(student, permute_share=1) != rows and sorted(view(student, permute_share=1)) == sorted(rows)
    assert view(student, mask_share=1) == [(1, correct) for _, correct in rows]

    # Concepts 2, 3 and 4 are ever easier, and all are easier than those that the batch lacks.
    concepts = torch.tensor([2] * 5 + [3] * 5 + [4] * 4)[None, :, None]
    correct = torch.tensor([[0.0, 0, 1, 1, 1, 0, 1, 1, 1, 1, 1, 1, 1, 1]])
    assert view(replace(student, concepts=concepts, correct=correct), replace_share=1)[5:7] == [(2, 0), (4, 1)]


def test_cl4kt_adds_a_contrastive_loss_in_proportion_to_its_weight(build, batch):
    few = replace(batch, **{name: value[:6] for name, value in vars(batch).items() if torch.is_tensor(value)})
    plain, once, twice = (build("cl4kt", train={"contrast_weight": n}).eval().loss(few).item() for n in (0, 1, 2))
    assert once > plain and twice - once == pytest.approx(once - plain, abs=1e-4)


def test_a_baseline_gets_a_section_of_params_only_when_chosen(tmp_path):
    assert "akt" not in parse_params(changed_params(tmp_path, Changes()))
    for models in (None, "akt"):
        text = changed_params(tmp_path, Changes(models=models, settings=["akt.train.epochs=3"]))
        assert parse_params(text)["akt"]["train"]["epochs"] == 3
