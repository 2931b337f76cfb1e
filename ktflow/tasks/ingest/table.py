"""Makes a log's table in parts: reads it once, decides from a sample how it was exported, and applies that to all."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from ktflow.interactions.account import Account
from ktflow.interactions.answers import LogFacts, to_interactions
from ktflow.interactions.conventions import Conventions
from ktflow.interactions.frames import Reading
from ktflow.interactions.ids import FLOAT, find_separator, find_whole_ids, respelt
from ktflow.interactions.order import find_order
from ktflow.interactions.survey.columns import find_role
from ktflow.interactions.survey.conventions import find_conventions
from ktflow.interactions.survey.evidence import Evidence
from ktflow.tasks.ingest.extras import ExtraColumn
from ktflow.tasks.ingest.log import Log
from ktflow.tasks.ingest.sample import Sample
from ktflow.tasks.ingest.spill import Spill


def table_parts(log: Log, scratch: Path, trained: Reading | None = None) -> tuple[LogFacts, Iterator[pl.DataFrame]]:
    """With `trained`, the log is read as that model's own was."""
    sampler, concepts = Sample(), set[str]()

    def watched() -> Iterator[pl.DataFrame]:
        for rows in log.rows():
            sampler.add(rows)
            concepts.update(rows["concepts"].unique())
            yield rows

    spill = Spill(watched(), scratch)
    fields, facts = log.settle()
    extras, options, known = log.extras, log.options, trained.concepts if trained else ()
    sample = sampler.rows().select(*fields, *(extra.reading.alias(extra.slot) for extra in extras))
    # A table that says how it was made needs no second look.
    stored = log.stored.conventions if log.stored and log.stored.conventions != Conventions() else None
    given = _overridden(trained.conventions, log) if trained else stored
    separator = options.concept_separator or ("|" if log.splits_concepts else find_separator(concepts))
    conventions = given or Conventions(
        concept_separator=separator,
        whole_ids=find_whole_ids(sample, concepts, separator),
        time_is_duration=log.time_is_duration,
        compares_columns=log.time_marks == "asking",  # tries at a question can share the time of its asking
    )
    if "student" in conventions.whole_ids and sample["student"].str.contains(FLOAT).any():
        log.account.float_students = True
    sample = respelt(sample, conventions, facts.has_questions, known)
    facts = replace(facts, order=find_order(sample, options.ties or log.direction), conventions=conventions)
    if not given and len(sample):
        facts = replace(facts, conventions=find_conventions(sample, facts, options.ties, options.repeats))
        if extras:
            share = len(sample) / (log.account.rows_read - log.account.rows_dropped)
            evidence = Evidence(to_interactions(sample, facts, Account())[0], share)
            kept = (e for e in extras if e.name == facts.conventions.answer_id or _is_kept(e, evidence, log.account))
            facts = replace(facts, extras={extra.slot: extra.name for extra in kept})
    columns = [*fields, *(extra.reading.alias(extra.slot) for extra in extras)]
    return facts, _tables(spill.parts(columns), facts, known, log.account)


def _tables(
    parts: Iterator[pl.DataFrame], facts: LogFacts, known: Collection[str], account: Account
) -> Iterator[pl.DataFrame]:
    for rows in parts:
        yield to_interactions(respelt(rows, facts.conventions, facts.has_questions, known), facts, account)[0]


def _overridden(conventions: Conventions, log: Log) -> Conventions:
    options = log.options
    if options.ties:
        conventions = replace(conventions, ties="unknown" if options.ties == "unknown" else "ordered")
    if options.repeats == "keep":
        conventions = replace(conventions, merges_repeats=False, repeat_seconds=None)
        conventions = replace(conventions, repeats_in_runs=False, answer_id=None)
    if options.repeats == "merge":
        conventions = replace(conventions, merges_repeats=True, repeat_seconds=conventions.repeat_seconds or 0.0)
    return replace(conventions, concept_separator=options.concept_separator or conventions.concept_separator)


def _is_kept(extra: ExtraColumn, evidence: Evidence, account: Account) -> bool:
    role, decision = find_role(extra.name, extra.role, extra.by_user, evidence)
    account.columns[extra.name] = role or "ignored"
    account.decisions += [decision] if decision else []
    if role == "group":
        extra.is_category = True
    return role is not None
