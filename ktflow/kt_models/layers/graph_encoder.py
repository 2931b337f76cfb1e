import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.nn import GATConv
from torch_geometric.utils import k_hop_subgraph

from ktflow.kt_models.base.corpus import Array, Corpus
from ktflow.kt_models.base.devices import send


class GraphEncoder(nn.Module):
    """Graph attention over questions and concepts (DECKT, equations 2 to 5): Z' = LayerNorm(GAT(Z) + Z).

    Questions are the first nodes and concepts follow. Only the neighbourhood of the nodes asked for is computed,
    so a step costs about the same on a large graph as on a small one.
    """

    def __init__(self, corpus: Corpus, width: int, heads: int, layers: int, neighbours: int) -> None:
        super().__init__()
        self.nodes = nn.Embedding(corpus.questions + corpus.concepts, width)
        nn.init.normal_(self.nodes.weight, std=0.1)
        nn.init.zeros_(self.nodes.weight[: corpus.questions])  # a rare question stays close to its concepts
        self.layers = nn.ModuleList(GATConv(width, width // heads, heads, add_self_loops=False) for _ in range(layers))
        self.joins = nn.ModuleList(nn.Linear(width, width) for _ in range(layers))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(layers))
        self.edges = torch.from_numpy(_message_edges(corpus, neighbours))  # [2, E] source, target; stays on the CPU

    def forward(self, wanted: Tensor) -> Tensor:
        """[N] distinct nodes, on the CPU -> [N, width]"""
        device = self.nodes.weight.device
        if not self.layers:
            return self.nodes(send(wanted, device))
        nodes, edges, places, _ = k_hop_subgraph(
            wanted, len(self.layers), self.edges, relabel_nodes=True, num_nodes=self.nodes.num_embeddings, directed=True
        )
        nodes, edges, places = (send(indices, device) for indices in (nodes, edges, places))
        vectors = self.nodes(nodes)
        for layer, join, norm in zip(self.layers, self.joins, self.norms, strict=True):
            vectors = norm(join(layer(vectors, edges)) + vectors)
        return vectors.index_select(0, places)


def _message_edges(corpus: Corpus, neighbours: int) -> Array:
    """A question hears all its concepts. A concept hears its most answered questions, at most `neighbours`."""
    question, concept = corpus.edges[:, np.lexsort((-corpus.question_answers[corpus.edges[0]], corpus.edges[1]))]
    heard = np.arange(len(concept)) - np.searchsorted(concept, concept) < neighbours
    concept = concept + corpus.questions
    return np.concatenate([np.stack([concept, question]), np.stack([question, concept])[:, heard]], axis=1)
