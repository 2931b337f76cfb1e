"""Says in plain words what was decided about a log's rows, and how to override it."""

from collections.abc import Iterator

from ktflow.interactions.account import Account
from ktflow.interactions.answers import LogFacts
from ktflow.interactions.ids import BRACKETS
from ktflow.interactions.options import setting


def describe_decisions(log: LogFacts, account: Account) -> Iterator[str]:
    """Those that changed the table. Call it when the table is made."""
    conventions, order, fields = log.conventions, log.order, account.fields
    if "order" in fields and not order.by_id:
        instead = "the time decides" if order.keys else "the file's own order decides"
        undo = f"{setting('ignore', repr(fields['time']))} and " if order.keys else ""
        yield (
            f"The order column {fields['order']!r} restarts or runs against the answers, so {instead}."
            f" To go by it regardless: {undo}{setting('ties', 'oldest-first')}."
        )
    if order.newest_first or order.other_way:
        which = "Some files run" if order.other_way else "The log runs"
        yield (
            f"{which} newest first, so rows that nothing else orders are read from the bottom up."
            f" If that is wrong: {setting('ties', 'oldest-first')}."
        )
    if any("not predicted from it" in reason for reason in account.noted):
        why = "The file's order within one time cannot be the real one. " * (conventions.ties == "unknown")
        yield (
            f"{why}Answers under a second apart, or in no known order, were made bundles. If each was answered"
            f" after the row above it: {setting('ties', 'oldest-first')}."
        )
    merges = conventions.merges_repeats or conventions.repeats_in_runs or conventions.answer_id
    if merges and "a repeated row" in account.merged:
        if (seconds := conventions.repeat_seconds) is None:
            copies = "under one order id, in another file, or sooner than a person can answer"
        else:
            copies = f"within {seconds:g} seconds" if seconds else "at one time" if order.keys else "in the next row"
        copies += " or in a run of rows that all come again" * conventions.repeats_in_runs
        copies += f" or with the same {conventions.answer_id!r}" * bool(conventions.answer_id)
        tries = " Real tries with one outcome cannot be told from those, and count once too. The others are a bundle."
        yield (
            f"The same answer again {copies} is a copy, and counts once.{tries * conventions.tries_look_like_copies}"
            f" If repeats within a file are real tries: {setting('repeats', 'keep')}."
        )
    if account.float_students:
        yield "Some student ids are written as 12.0 and others as 12, and those are one id."
    if (separator := conventions.concept_separator) != "|":
        lists = "printed lists" if separator == BRACKETS else f"lists joined by {separator!r}"
        yield f"Concepts are {lists}. If each cell is one name: {setting('concept_separator', repr('|'))}."
