"""A comparison in words, for the terminal and for the challenger's page in MLflow."""

from datetime import UTC, datetime

from ktflow.kt_models.evaluation.results import caution
from ktflow.registry.card import measures_table, show_review
from ktflow.registry.markdown import code
from ktflow.registry.review.comparison import Comparison
from ktflow.registry.store import Store
from ktflow.registry.version import Version

LISTED_CHANGES = 10
SIZES = ("interactions", "students", "questions", "concepts")


def write_up(store: Store, comparison: Comparison) -> str:
    """Returns the review, and leaves it on the challenger's page."""
    champion, challenger = comparison.champion, comparison.challenger
    measures = {
        f"Champion ({champion.number})": comparison.champion_measures,
        f"Challenger ({challenger.number})": comparison.challenger_measures,
    }
    text = "\n\n".join(
        [
            f"Challenger: {challenger}. Champion: {champion}.",
            f"Scored on {datetime.now(UTC):%Y-%m-%d}, on {comparison.students:,} current students that neither "
            "trained or validated on. Rare and unseen are as the champion saw them.",
            measures_table(measures),
            "\n".join(f"- {change}" for change in _changes(store, champion, challenger)),
            *filter(None, [caution(comparison.students)]),
            f"Verdict: {verdict_in_words(comparison)}",
        ]
    )
    show_review(store, challenger, text, {"review": comparison.verdict, "reviewed_against": str(champion.number)})
    return text


def verdict_in_words(comparison: Comparison) -> str:
    interval = f"95% interval {comparison.low:+.4f} to {comparison.high:+.4f}"
    return f"{comparison.verdict} (AUC {comparison.difference:+.4f}, {interval})."


def _changes(store: Store, old: Version, new: Version) -> list[str]:
    if old.tags["data_hash"] == new.tags["data_hash"]:
        lines = ["Data: the same."]
    else:
        sizes = (f"{size} {int(old.tags[size]):,} -> {int(new.tags[size]):,}" for size in SIZES)
        lines = [f"Data: {', '.join(sizes)}."]
    if old.model != new.model:
        lines.append(f"Model: {old.model} -> {new.model}. The two models' own parameters and code are not compared.")
    elif old.tags["code_hash"] != new.tags["code_hash"]:
        lines.append("Code: changed.")
    with store.connect() as client:
        before, after = (client.get_run(version.run_id).data.params for version in (old, new))
    changed = [
        f"{code(key)}: {code(before.get(key, 'unset'))} -> {code(after.get(key, 'unset'))}"
        for key in sorted(before.keys() | after.keys())
        if before.get(key) != after.get(key) and key.partition(".")[0] not in {old.model} ^ {new.model}
    ]
    if len(changed) > LISTED_CHANGES:
        changed[LISTED_CHANGES:] = [f"{len(changed) - LISTED_CHANGES} more parameters changed."]
    same = "Parameters: the same." if old.model == new.model else "Shared settings: the same."
    return lines + (changed or [same])
