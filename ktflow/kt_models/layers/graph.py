"""Embeddings of questions and concepts that take in their neighbours in the graph."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, embedding_bag
from torch_geometric.nn import GATConv
from torch_geometric.utils import k_hop_subgraph

from ktflow.kt_models.base.corpus import NO_CONCEPT, UNKNOWN_QUESTION, Array, Corpus
from ktflow.kt_models.base.devices import send
from ktflow.kt_models.layers.embeddings import QuestionOffsets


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


class GraphConvolution(nn.Module):
    """x'_i = tanh(W mean of x_j over i and its neighbours j + b), on the graph of questions and concepts.

    A concept's neighbours are its most answered questions. A row's question has that row's concepts, so an unseen one
    is embedded too, and a step computes only those questions and the rows'.
    """

    def __init__(self, corpus: Corpus, width: int, layers: int, neighbours: int) -> None:
        super().__init__()
        self.questions, self.concepts = QuestionOffsets(corpus, width), nn.Embedding(corpus.concepts, width)
        nn.init.normal_(self.concepts.weight, std=0.3)
        self.layers = nn.ModuleList(nn.Linear(width, width) for _ in range(layers))
        question, concept = corpus.edges[:, np.argsort(-corpus.question_answers[corpus.edges[0]], kind="stable")]
        of_concept = _neighbours(concept, question, corpus.concepts, neighbours)
        heard = np.union1d(of_concept, [UNKNOWN_QUESTION])
        of_question = _neighbours(question, concept, corpus.questions, np.bincount(question, minlength=1).max() or 1)
        # [M] the questions that some concept hears, after UNKNOWN_QUESTION, which pads
        self.heard = nn.Buffer(torch.from_numpy(heard), persistent=False)
        self.concepts_of_heard = nn.Buffer(torch.from_numpy(of_question[heard]), persistent=False)  # [M, K]
        # [concepts, neighbours] places in `heard`
        self.heard_by_concept = nn.Buffer(torch.from_numpy(np.searchsorted(heard, of_concept)), persistent=False)

    def forward(self, question: Tensor, concepts: Tensor) -> tuple[Tensor, Tensor]:
        """[B, T], [B, T, K] -> [B, T, D], [B, T, K, D]"""
        vectors = self.questions(torch.cat([question.flatten(), self.heard]))
        asked, heard = vectors.split([question.numel(), len(self.heard)])
        table: Tensor = self.concepts.weight
        for layer in self.layers:
            asked, heard, table = (
                layer(_mean(asked, table, concepts.flatten(0, 1))).tanh().float(),
                layer(_mean(heard, table, self.concepts_of_heard)).tanh().float(),
                layer(_mean(table, heard, self.heard_by_concept)).tanh().float(),
            )
        return asked.unflatten(0, question.shape), embedding(concepts, table)


def _mean(own: Tensor, others: Tensor, neighbours: Tensor) -> Tensor:
    """[N, D] with the rows `neighbours` [N, n] of `others`. Row 0 pads, on both sides of the graph."""
    total = own + embedding_bag(neighbours, others, mode="sum", padding_idx=NO_CONCEPT)
    return total / (1 + (neighbours != NO_CONCEPT).sum(1, keepdim=True))


def _neighbours(node: Array, other: Array, nodes: int, most: int) -> Array:
    """[nodes, most] the other ends of each node's first edges, padded with 0."""
    order = np.argsort(node, kind="stable")
    node, other = node[order], other[order]
    rank = np.arange(len(node)) - np.searchsorted(node, node)
    table = np.zeros((nodes, most), np.int64)
    table[node[rank < most], rank[rank < most]] = other[rank < most]
    return table
