"""A t-SNE map of a model's question vectors, coloured by concept."""

import numpy as np
import plotly.graph_objects as go
import polars as pl
from numpy.typing import NDArray
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits

from ktflow.tasks.report.drawing import PALETTE, label, new_chart

CONCEPTS = len(PALETTE)
QUESTIONS = 400
MIN_QUESTIONS = 5
UNTAGGED = "(untagged)"


def question_map(vectors: pl.DataFrame) -> go.Figure | None:
    """`vectors` has question, concept, answers, vector. None if there is too little to lay out."""
    sample = sample_questions(vectors)
    points = np.array(sample["vector"].to_list(), dtype=np.float32)
    if len(points) < MIN_QUESTIONS or not np.ptp(points, axis=0).any():
        return None
    x, y = lay_out(points).T
    hidden = {"visible": False}
    legend = {"orientation": "v", "x": 1.01, "y": 1, "yanchor": "top"}
    chart = new_chart(height=380, xaxis=hidden, yaxis=hidden, legend=legend)
    groups = sample.with_columns(x=x, y=y).sort("concept", maintain_order=True).group_by("concept", maintain_order=True)
    for ((concept,), questions), colour in zip(groups, PALETTE, strict=False):
        chart.add_scatter(
            x=questions["x"].to_list(),
            y=questions["y"].to_list(),
            text=[label(question) for question in questions["question"]],
            customdata=questions["answers"].to_list(),
            hovertemplate="%{text}<br>%{customdata:,} training answers",
            name=label(concept),
            mode="markers",
            marker={"color": colour, "size": 7, "opacity": 0.8, "line": {"color": "white", "width": 0.5}},
        )
    return chart


def sample_questions(vectors: pl.DataFrame) -> pl.DataFrame:
    """The most answered questions of the most answered concepts, taken from each concept in turn."""
    vectors = vectors.with_columns(pl.col("concept").fill_null(UNTAGGED))
    concepts = vectors.group_by("concept").agg(pl.col("answers").sum())
    largest = concepts.sort("answers", "concept", descending=[True, False]).head(CONCEPTS)
    candidates = vectors.filter(pl.col("concept").is_in(largest["concept"].to_list()))
    ranked = candidates.sort("answers", "question", descending=[True, False])
    return ranked.sort(pl.int_range(pl.len()).over("concept"), maintain_order=True).head(QUESTIONS)


def lay_out(points: NDArray[np.float32]) -> NDArray[np.float64]:
    tsne = TSNE(perplexity=min(30, (len(points) - 1) / 3), init="random", max_iter=500, random_state=0)
    with threadpool_limits(1):  # sums over several threads differ in their last bits, and t-SNE magnifies that
        return tsne.fit_transform(points).astype(np.float64).round(2)
