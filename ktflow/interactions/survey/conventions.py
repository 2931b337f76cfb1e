"""Decides from a sample of whole students how a log was exported."""

from dataclasses import replace

import polars as pl

from ktflow.interactions.account import Account
from ktflow.interactions.answers import LogFacts, to_answers
from ktflow.interactions.conventions import Conventions
from ktflow.interactions.neighbours import Neighbours
from ktflow.interactions.options import Repeats, Ties
from ktflow.interactions.order import ordered
from ktflow.interactions.survey.repeats import find_repeats
from ktflow.interactions.survey.ties import find_clock, find_ties


def find_conventions(sample: pl.DataFrame, log: LogFacts, ties: Ties | None, repeats: Repeats | None) -> Conventions:
    """Completes `log.conventions`, which hold the spelling. `ties` and `repeats` are the user's word, if given."""
    rows = ordered(sample, log.order, Account())
    conventions = find_clock(Neighbours(rows, log.order.keys), log.conventions)
    pairs = Neighbours(rows, log.order.keys, conventions)
    conventions = find_repeats(pairs, conventions, log, repeats and repeats == "keep")
    if ties:
        return replace(conventions, ties="unknown" if ties == "unknown" else "ordered")
    if not pairs.tied.any():
        return replace(conventions, ties="by the file")
    answers, _ = to_answers(rows, replace(log, conventions=conventions), Account())
    return find_ties(answers, conventions, log.has_questions)
