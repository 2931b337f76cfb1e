"""The `graph` stage: the bipartite graph of the training students' questions and concepts."""

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors.numpy import save_file
from safetensors.torch import load_file

from ktflow.kt_models.base.corpus import Array
from ktflow.kt_models.features.featurizer import Featurizer
from ktflow.kt_models.features.vocabulary import tag_edges
from ktflow.system.frames import read_parquet

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData

log = logging.getLogger(__name__)


def build_graph(features: Path, out: Path, min_share: float) -> None:
    vocabulary = Featurizer.load(features).vocabulary
    edges = tag_edges(read_parquet(features / "tags.parquet"), vocabulary, min_share)
    statistics = _describe(edges, len(vocabulary.questions), len(vocabulary.concepts))

    out.mkdir(parents=True)
    nodes = np.array([vocabulary.question_count, vocabulary.concept_count])
    save_file({"edges": edges, "nodes": nodes}, out / "graph.safetensors")
    (out / "statistics.json").write_text(json.dumps(statistics, indent=2))
    log.info("Graph: %(questions)d questions, %(concepts)d concepts, %(edges)d edges", statistics)


def load_graph(folder: Path) -> "HeteroData":
    """The stage's output as a PyG graph, with edges both ways. Node numbers are the vocabulary's indices."""
    from torch_geometric.data import HeteroData  # noqa: PLC0415 (it takes a second, and the stage does without it)

    stored, graph = load_file(folder / "graph.safetensors"), HeteroData()
    graph["question"].num_nodes, graph["concept"].num_nodes = stored["nodes"].tolist()
    graph["question", "tests", "concept"].edge_index = stored["edges"]
    graph["concept", "tested_by", "question"].edge_index = stored["edges"].flip(0)
    return graph


def _describe(edges: Array, questions: int, concepts: int) -> dict[str, float]:
    question_degrees, concept_degrees = (np.unique(ends, return_counts=True)[1] for ends in edges)
    return {
        "questions": questions,
        "concepts": concepts,
        "edges": edges.shape[1],
        "density": edges.shape[1] / max(questions * concepts, 1),
        "untagged_questions": questions - len(question_degrees),
        "questions_with_several_concepts": int((question_degrees > 1).sum()),
        "most_concepts_a_question": int(question_degrees.max(initial=0)),
        "most_questions_a_concept": int(concept_degrees.max(initial=0)),
    }
