"""The layers that the baselines share, against naive computations."""

from dataclasses import replace
from functools import partial

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from ktflow.kt_models.layers import attention_mask
from ktflow.kt_models.layers.graph import GraphConvolution
from ktflow.kt_models.layers.history import find_earlier
from ktflow.kt_models.layers.memory import linear_scan
from ktflow.kt_models.layers.monotonic import MonotonicBlock

quick = settings(max_examples=15, deadline=None, derandomize=True, database=None)
VISIBLE = [0, 1, 2, 2, 2, 5, 6, 7, 8, 9, 9, 9, 3, 0, 9, 9]  # a bundle, then candidates
WINDOW = 4


@quick
@given(st.integers(1, 20))
def test_the_scan_and_its_gradient_are_those_of_the_loop(length):
    torch.manual_seed(length)
    keep, add, weights = torch.rand(3, 2, length, 3).requires_grad_()
    states = [torch.zeros(2, 3)]
    for step in range(length):
        states.append(keep[:, step] * states[-1] + add[:, step])
    found, expected = linear_scan(keep, add), torch.stack(states[1:], dim=1)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(one, (keep, add), weights) for one in (found, expected)))


@quick
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.integers(0, 20)), min_size=1, max_size=20))
def test_earlier_rows_are_those_visible_with_the_wanted_key(rows):
    keys, wanted, visible = torch.tensor(rows).T[:, None]
    visible = visible.minimum(torch.arange(len(rows)))
    earlier = find_earlier(keys[..., None], wanted[..., None], visible)
    for row in range(len(rows)):
        expected = [at for at in range(visible[0, row]) if keys[0, at] == wanted[0, row]]
        assert [earlier.latest(back)[0, row, 0] for back in range(earlier.count[0, row, 0])] == expected[::-1]


@pytest.mark.parametrize("queries_a_block", [3, 128])
@pytest.mark.parametrize("kind", ["slopes", "monotonic", "monotonic without own", "monotonic both ways"])
def test_attention_by_blocks_is_that_of_each_query_alone(batch, monkeypatch, kind, queries_a_block):
    monkeypatch.setattr(attention_mask, "QUERIES_A_BLOCK", queries_a_block)
    torch.manual_seed(0)
    layer, slopes = MonotonicBlock(8, heads=2), torch.tensor([0.5, 0.1])
    query, key, value = torch.randn(3, 1, 2, len(VISIBLE), 4)
    own, both_ways = not kind.endswith("without own"), kind.endswith("both ways")
    blocks = attention_mask.history_blocks(replace(batch, visible=torch.tensor([VISIBLE])), WINDOW, own)
    if both_ways:
        blocks = attention_mask.both_ways_blocks(torch.ones(1, len(VISIBLE), dtype=torch.bool))
    attend = partial(attention_mask.attend_in_blocks, slopes=slopes) if kind == "slopes" else layer.attend
    found = attend(query, key, value, blocks)

    for row, visible in enumerate(VISIBLE):
        steps = {at: visible - at for at in range(max(visible - WINDOW, 0), visible)} | ({row: 0} if own else {})
        steps = {at: abs(row - at) for at in range(len(VISIBLE))} if both_ways else steps
        rows, away = torch.tensor(list(steps), dtype=torch.long), torch.tensor(list(steps.values()))
        for head in range(2):
            scores = key[0, head, rows] @ query[0, head, row] / 2
            between = (rows > rows.clamp(max=row)[:, None]) & (rows <= rows.clamp(min=row)[:, None])
            fading = torch.exp(-layer.log_theta[head].exp() * away * (between * scores.softmax(0)).sum(1))
            scores = scores - slopes[head] * away if kind == "slopes" else scores * fading
            torch.testing.assert_close(found[0, head, row], scores.softmax(0) @ value[0, head, rows])


def test_graph_convolution_is_that_of_the_whole_graph(corpus):
    torch.manual_seed(0)
    layer = GraphConvolution(corpus, width=4, layers=3, neighbours=corpus.questions)
    torch.nn.init.normal_(layer.questions.weight)
    question, concept = torch.from_numpy(corpus.edges)
    joined = torch.eye(corpus.questions + corpus.concepts)
    joined[question, concept + corpus.questions] = joined[concept + corpus.questions, question] = 1
    nodes = torch.cat([layer.questions.weight, layer.concepts.weight])
    for linear in layer.layers:
        nodes = linear(joined @ nodes / joined.sum(1, keepdim=True)).tanh()
    for asked in question.unique()[:10]:
        tags = concept[question == asked]
        questions, concepts = layer(asked.view(1, 1), tags[None, None])
        torch.testing.assert_close(questions[0, 0], nodes[asked])
        torch.testing.assert_close(concepts[0, 0], nodes[tags + corpus.questions])
