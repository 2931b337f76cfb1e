"""A request for each route that works as it stands, for the service's page."""

from typing import Any

from ktflow.kt_models.tracer.tracer import Tracer

OUTCOMES = (1, 0, 1)


def example_requests(tracer: Tracer, with_store: bool) -> dict[str, Any]:
    """With the model's most answered questions."""
    questions = tracer.bank.questions.sort("answers", "question", descending=[True, False]).head(len(OUTCOMES) + 2)
    rows = questions.select("question", "concepts").to_dicts()
    history = {"history": [row | {"correct": correct} for row, correct in zip(rows, OUTCOMES, strict=False)]}
    return {
        "/predict": history | {"candidates": rows[-2:]},
        "/mastery": history,
        "/recommend": history | {"count": 3, "target": 0.7},
        "/forget": {"students": ["example"], "yes": False},
    } | ({"/answers": {"answers": [{"student": "example", "id": "1", **history["history"][0]}]}} if with_store else {})
