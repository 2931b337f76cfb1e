"""Writes up the comparison of a challenger with the champion, and promotes through it."""

from datetime import UTC, datetime
from pathlib import Path

from ktflow.errors import UserError
from ktflow.kt_models.evaluation import caution
from ktflow.registry.comparison import Comparison, compare
from ktflow.registry.groups import groups_table
from ktflow.registry.markdown import code, measures_table
from ktflow.registry.moves import move_champion
from ktflow.registry.pages import PAGE_LIMIT
from ktflow.registry.store import Store
from ktflow.registry.version import CHAMPION, Version

HEADING = "\n\n## Review\n\n"
LISTED_CHANGES = 10
MOST_GROUPS = 20
SIZES = ("interactions", "students", "questions", "concepts")


def write_up(store: Store, comparison: Comparison) -> str:
    """Returns the review, and leaves it on the challenger's page in place of the last one."""
    champion, challenger = comparison.champion, comparison.challenger
    measures = {
        f"Champion ({champion.number})": comparison.champion_measures,
        f"Challenger ({challenger.number})": comparison.challenger_measures,
    }
    parts = [
        f"Challenger: {challenger}. Champion: {champion}.",
        f"Scored on {datetime.now(UTC):%Y-%m-%d}, on {_answers_in_words(comparison)}. "
        "Rare and unseen are as the champion saw them.",
        measures_table(measures),
        "\n".join(f"- {change}" for change in _changes(store, champion, challenger)),
        *filter(None, [caution(comparison.students)]),
    ]
    groups = {"champion": comparison.champion_groups, "challenger": comparison.challenger_groups}

    def text(most_groups: int) -> str:
        shown = [groups_table(groups, most_groups)] if most_groups else []
        return "\n\n".join([*parts, *shown, f"Verdict: {verdict_in_words(comparison)}"])

    with store.connect() as client:
        version = store.name, str(challenger.number)
        card = (client.get_model_version(*version).description or "").partition(HEADING)[0]
        pages = [card + HEADING + text(most) for most in range(MOST_GROUPS, -1, -1)]
        fitting = next((page for page in pages if len(page) <= PAGE_LIMIT), pages[-1][:PAGE_LIMIT])
        client.update_model_version(*version, fitting)
        client.set_model_version_tag(*version, "review", comparison.verdict)
        client.set_model_version_tag(*version, "reviewed_against", str(champion.number))
    return text(MOST_GROUPS)


def verdict_in_words(comparison: Comparison) -> str:
    interval = f"95% interval {comparison.low:+.4f} to {comparison.high:+.4f}"
    errors = " -> ".join(f"{own['ece']:.4f}" for own in (comparison.champion_measures, comparison.challenger_measures))
    return f"{comparison.verdict} (AUC {comparison.difference:+.4f}, {interval}; calibration error {errors})."


def _answers_in_words(comparison: Comparison) -> str:
    since = f" since {comparison.since:%Y-%m-%d %H:%M}" if comparison.since else ""
    if not comparison.held_out:
        return (
            f"the answers of {comparison.students:,} students{since}, which are newer than all that either learnt from"
        )
    return (
        f"the answers of {comparison.students:,} test students{since}. Each version's held-out copy, which has "
        "learnt nothing from those students, stands in for it"
    )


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


def review(store: Store, table: Path, challenger: Version) -> str:
    champion = store.find(CHAMPION)
    if champion.number == challenger.number:
        return f"There is nothing to review: {champion} is the champion already."
    return write_up(store, compare(store, table, champion, challenger))


def promote(store: Store, table: Path, challenger: Version, force: bool = False, reason: str = "") -> str:
    """Refuses, unless forced, a version that is significantly worse or that cannot be compared."""
    champion = store.aliased(CHAMPION)
    if champion is None:
        grounds = "There was no champion."
    elif champion.number == challenger.number:
        return f"Nothing to promote: {champion} is the champion already."
    else:
        grounds = "Forced, without a review." if force else _pass_review(store, table, champion, challenger)
    with store.locked():
        if store.aliases().get(CHAMPION) != (champion.number if champion else None):
            raise UserError("The champion changed during the review, so nothing was promoted. Repeat `kt promote`.")
        move_champion(store, challenger.number, "promote", f"{grounds} {reason}".strip())
    return f"Promoted {challenger} to champion. {grounds}"


def _pass_review(store: Store, table: Path, champion: Version, challenger: Version) -> str:
    try:
        comparison = compare(store, table, champion, challenger)
    except UserError as error:
        grounds = str(error)
    else:
        write_up(store, comparison)
        grounds = f"Review: {verdict_in_words(comparison)}"
        if comparison.verdict != "worse":
            return grounds
    raise UserError(
        f"Did not promote {challenger} over {champion}. {grounds}\n"
        f"To promote it regardless, use `kt promote {challenger.number} --force`."
    )
