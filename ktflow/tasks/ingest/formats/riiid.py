"""The Riiid competition's train.csv, with its questions.csv beside it."""

from dataclasses import replace

from ktflow.tasks.ingest.layout import Layout, built_from, named

_COMMON = ("user_id", "content_id", "answered_correctly")
_TRAIN = Layout(
    "train",
    signature=_COMMON,
    fields={
        **named("student", "user_id"),
        **named("question", "content_id"),
        **named("concepts", "tags"),
        **named("correct", "answered_correctly"),
        # Milliseconds since the student's first event, so no date.
        **named("order", "timestamp", "row_id"),
        **named("bundle", "task_container_id"),
        **named("split", "split"),
    },
    split_concepts=str.split,
    drop={
        "a lecture": built_from("content_type_id", by=lambda kind: kind.str.to_lowercase().is_in(["1", "true"])),
        "not answered (-1)": built_from("answered_correctly", by=lambda outcome: outcome == "-1"),
    },
    context=("part",),
    ignored=("row_id", "bundle_id", "question_id", "correct_answer"),
    # The prior columns describe the bundle before, not the row that holds them.
    revealing=("user_answer", "prior_*"),
    categories=("part",),
    whole_numbers=("*id", "answered_correctly"),
    may_have_question_table=True,
)

# People keep only some columns. Any one of these tells it from a platform's own log.
LAYOUTS = tuple(
    replace(_TRAIN, signature=(*_COMMON, name))
    for name in ("content_type_id", "task_container_id", "prior_question_elapsed_time")
)
