import torch
from torch_geometric.data import HeteroData

from ktflow.kt_models.base.sequences import Array


def question_concept_graph(edges: Array, questions: int, concepts: int) -> HeteroData:
    """The bipartite graph, with edges both ways. Node numbers are the vocabulary's indices."""
    graph = HeteroData()
    graph["question"].num_nodes, graph["concept"].num_nodes = questions, concepts
    graph["question", "tests", "concept"].edge_index = torch.tensor(edges)
    graph["concept", "tested_by", "question"].edge_index = torch.tensor(edges).flip(0)
    return graph
