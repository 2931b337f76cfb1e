"""The output folders of the stages before training: all that a network needs in order to be trained."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from safetensors.numpy import load_file

from ktflow.nn.corpus import Corpus, Screening


@dataclass(frozen=True)
class Prepared:
    features: Path
    screen: Path
    graph: Path

    def corpus(self) -> Corpus:
        screening = Screening(**json.loads((self.screen / "screening.json").read_text()))
        edges = load_file(self.graph / "graph.safetensors")["edges"]
        return replace(Corpus.load(self.features), edges=edges, screening=screening)
