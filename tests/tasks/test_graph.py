import json

import polars as pl

from ktflow.kt_models.features.featurizer import Featurizer
from ktflow.tasks.graph import load_graph


def test_the_graph_joins_each_training_question_to_its_concepts(good_run):
    training = pl.read_parquet(good_run.split).filter(split="train")
    table = pl.read_parquet(good_run.table).join(training, on="student", how="semi")
    tags = table.select("question", "concepts").explode("concepts").unique()
    graph, vocabulary = load_graph(good_run.root / "graph"), Featurizer.load(good_run.root / "features").vocabulary
    expected = {(vocabulary.question_index[question], vocabulary.concept_index[name]) for question, name in tags.rows()}

    assert graph.validate()
    assert set(map(tuple, graph["tests"].edge_index.T.tolist())) == expected
    statistics = json.loads((good_run.root / "graph" / "statistics.json").read_text())
    assert (statistics["edges"], statistics["questions"]) == (len(tags), tags["question"].n_unique())
