import pytest
import torch

from ktflow.kt_models.layers.attention import attend_to_history, head_slopes
from ktflow.kt_models.layers.dropout import QuickDropout
from ktflow.kt_models.layers.graph import GraphEncoder


@pytest.mark.parametrize("length", [5, 700])
def test_attention_reads_the_window_before_each_query(length):
    torch.manual_seed(0)
    query, key, value = torch.randn(3, 1, 2, length, 4)
    visible, slopes = torch.arange(length)[None] // 3 * 3, head_slopes(2, 0.1)
    attended = attend_to_history(query, key, value, visible, 50, slopes)
    assert not attended[:, :, :3].any()
    for row in range(3, length, 37):
        seen = torch.arange(max(visible[0, row] - 50, 0), visible[0, row])
        scores = (key[0][:, seen] @ query[0, :, row, :, None])[..., 0] / 2 - slopes[:, None] * (seen[-1] - seen)
        torch.testing.assert_close(attended[0, :, row], (scores.softmax(1)[..., None] * value[0][:, seen]).sum(1))


def test_dropout_drops_its_share_everywhere_and_keeps_the_mean():
    torch.manual_seed(0)
    dropout = QuickDropout(0.25)
    dropped = dropout(torch.ones(20_001, 8))
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([0.25] * 8, abs=0.015)
    assert dropped.mean() == pytest.approx(1, abs=0.01)
    assert dropout.eval()(dropped) is dropped


def test_the_graph_encoder_gives_a_few_nodes_what_it_gives_them_on_the_whole_graph(corpus):
    encoder = GraphEncoder(corpus, width=8, heads=2, layers=2, neighbours=3)
    torch.nn.init.normal_(encoder.nodes.weight)
    nodes = torch.arange(encoder.nodes.num_embeddings)
    whole = encoder(nodes)
    for some in nodes.flip(0).split(3):
        torch.testing.assert_close(encoder(some), whole[some])
