"""Compares a challenger with the champion on current students whom neither has seen, and promotes through that."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import polars as pl

from ktflow.errors import UserError
from ktflow.interactions.students import is_simulated
from ktflow.interactions.table import read_parts, read_roles
from ktflow.kt_models.evaluation import caution, gather_scored, paired_auc_difference, summarise
from ktflow.kt_models.tracer.tracer import Tracer
from ktflow.registry.loading import load_version
from ktflow.registry.markdown import code, measures_table
from ktflow.registry.moves import move_champion
from ktflow.registry.seen import unseen_students
from ktflow.registry.store import Store
from ktflow.registry.version import CHAMPION, Version
from ktflow.system.frames import scan_parquet, spool

MIN_STUDENTS = 5  # with fewer, an interval from resampling students means nothing

Verdict = Literal["better", "no clear difference", "worse"]
HEADING = "\n\n## Review\n\n"
PAGE_LIMIT = 5000  # characters in MLflow's description column
LISTED_CHANGES = 10
SIZES = ("interactions", "students", "questions", "concepts")


@dataclass(frozen=True)
class Comparison:
    champion: Version
    challenger: Version
    students: int
    champion_measures: dict[str, Any]
    challenger_measures: dict[str, Any]
    difference: float  # of AUC: the challenger's less the champion's
    low: float
    high: float

    @property
    def verdict(self) -> Verdict:
        return "better" if self.low > 0 else "worse" if self.high < 0 else "no clear difference"


def compare(store: Store, table: Path, champion: Version, challenger: Version) -> Comparison:
    old, new = (load_version(store, version).on_tables() for version in (champion, challenger))
    students = _eligible_students(store, table, [(champion, old), (challenger, new)])

    def score(log: pl.DataFrame) -> pl.DataFrame:
        # The champion's exposure defines the slices for both, so that they hold the same rows.
        scored = old.score(log).with_columns(*old.bank.exposure(log))
        return scored.drop("question").with_columns(challenger_p=new.score(log)["p"])

    with TemporaryDirectory(dir=table.parent, prefix=".spool-") as scratch:
        scored = gather_scored(pl.concat(spool(map(score, read_parts(table, students)), Path(scratch))))
    challengers = scored.with_columns(p="challenger_p")
    interval = paired_auc_difference(challengers, scored)
    if not all(map(math.isfinite, interval)):
        raise UserError(f"The {len(students)} students that neither version has seen lack right or wrong answers.")
    measures = summarise(scored), summarise(challengers)
    return Comparison(champion, challenger, len(students), *measures, *interval)


def _eligible_students(store: Store, table: Path, versions: list[tuple[Version, Tracer]]) -> pl.Series:
    if not table.exists():
        raise UserError(f"A review needs the current interactions, and {table} is missing. Run `kt run` or `dvc pull`.")
    simulated = is_simulated(table)
    if simulated and not all(version.simulated for version, _ in versions):
        raise UserError(
            "The current log is simulated, so it cannot judge a model of real students. Run `kt run --data LOG` first."
        )
    with_a_prediction = scan_parquet(table).filter(pl.col("position") == 1).select("student")
    students = with_a_prediction.collect(engine="streaming").to_series()
    roles = read_roles(table)
    students = students.filter(~students.is_in(roles.left_out))
    for version, tracer in versions:
        if simulated or not version.simulated:
            students = unseen_students(store, version, students)
            if roles.float_students and "student" not in tracer.reading.conventions.whole_ids:  # it knew 12 as 12.0
                students = unseen_students(store, version, students + ".0").str.strip_suffix(".0")
    if len(students) < MIN_STUDENTS:
        raise UserError(
            f"A review needs {MIN_STUDENTS} current students that neither version trained or validated on, "
            f"and the log has {len(students)}. Wait for more students."
        )
    return students


def write_up(store: Store, comparison: Comparison) -> str:
    """Returns the review, and leaves it on the challenger's page in place of the last one."""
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
    with store.connect() as client:
        version = store.name, str(challenger.number)
        card = (client.get_model_version(*version).description or "").partition(HEADING)[0]
        client.update_model_version(*version, (card + HEADING + text)[:PAGE_LIMIT])
        client.set_model_version_tag(*version, "review", comparison.verdict)
        client.set_model_version_tag(*version, "reviewed_against", str(champion.number))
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
