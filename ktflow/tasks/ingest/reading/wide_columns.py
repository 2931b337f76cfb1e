"""Tells whether a table has a row a student and a column a question, and which columns those are."""

import re
from collections import defaultdict
from dataclasses import dataclass

import polars as pl

from ktflow.interactions import cells
from ktflow.tasks.ingest.formats.generic import CORRECT, USUAL
from ktflow.tasks.ingest.layout import Column, Named, key, matching
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.reading.chunk import OUTCOME

MAXIMUM = re.compile(r"(?i)\s*(?:\s/|(?<=[a-z])/|\((?:out of|max\.?))\s*(\d+(?:[.,]\d+)?)\)?$")  # as in `Q. 1 /2.00`
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_NEVER_QUESTIONS = re.compile(
    r"(sub)?totals?|pct|theta|unnamed|names?|surname|e?mail|timestamp|rt|started|completed|finished|submitted|hints?"
    r"|attempts?|gender|sex|(fe)?male"
)
# These are also what a question can be about.
_NO_QUESTIONS_UNLESS_MARKED = re.compile(
    r"sum|mean|average|avg|percent(age|ile)?|rank|date|time|duration|seconds|minutes|age"
)
# With a number in it, a name such as `q1_score` is a question all the same.
_NO_QUESTIONS_UNLESS_NUMBERED = re.compile(
    r"id|row|index|no|n|count|scores?|points|marks?|grade|result|correct|pass(ed)?|fail(ed)?|complete|status|state"
    r"|class|group|school|section|cohort|teacher|year|term|form|version|booklet|condition|treatment|weight|split|consent"
)
_IDS = Named(
    "student",
    (
        "respondent|respondent_id|examinee|examinee_id|candidate|candidate_id|person|person_id"
        "|participant|participant_id|subject_id|student_number|student_no",
        "id|id_number",
        "email|email_address",
    ),
)


@dataclass(frozen=True)
class WideColumns:
    student: Column | None
    questions: list[Column]
    is_sure: bool  # that the table is wide, and no long log that lacks a column


def may_be_wide(columns: list[Column], options: LogOptions) -> bool:
    """By the header alone."""
    if {"question", "concepts", "correct"} & set(options.map):
        return False
    free = _unclaimed(columns, options)
    return not (USUAL["question"](free) or USUAL["concepts"](free))


def sort_columns(columns: list[Column], rows: pl.DataFrame, options: LogOptions, decimal_comma: bool) -> WideColumns:
    """`rows` are students only, with null for a blank."""
    free = _unclaimed(columns, options)
    if "student" in options.map:
        student = next(iter(matching(columns, options.map["student"])), None)
    else:
        student = next((found.columns[0] for find in (USUAL["student"], _IDS) if (found := find(free))), None)
    no_questions = {_family(column) for column in free if _says_no_question(column, rows)}
    unknown = [column for column in free if column != student and column.name and _family(column) not in no_questions]
    questions = _questions(unknown, rows, options, decimal_comma)
    asked = set(questions)
    student = student or _names([column for column in free if column not in asked], rows)
    others = [column for column in unknown if column not in asked and column != student and rows[column.slot].count()]
    others = [column for column in others if not _is_numbered(column)]
    numbered = sum(map(_is_numbered, questions)) >= 2
    come_again = student is not None and 2 * rows[student.slot].n_unique() <= len(rows)  # as in a long log
    if come_again:
        is_sure = numbered and len(questions) >= 5 * len(others)
    else:
        is_sure = len(questions) >= 3 - numbered and len(questions) > (1 if student else 2) * len(others)
    # Beside q1 to q40, `score` and `result` can be the test's. Elsewhere they are a long log's outcomes.
    looser = () if numbered and not come_again else ("score", "result", "success")
    outcomes = matching(free, *CORRECT.split("|"), "outcome", *looser)
    scores = (cells.scores(rows[column.slot], decimal_comma, None).drop_nulls() for column in outcomes)
    return WideColumns(
        student, questions, is_sure and not any(len(one) and one.is_between(0, 1).all() for one in scores)
    )


def _unclaimed(columns: list[Column], options: LogOptions) -> list[Column]:
    claimed = matching(columns, *options.map.values(), *options.ignore, *options.context)
    return [column for column in columns if column not in claimed]


def _is_numbered(column: Column) -> bool:
    return any(character.isdigit() for character in MAXIMUM.sub("", column.name))


def _family(column: Column) -> str:
    """The same for names that differ only in their numbers."""
    return re.sub(r"\d+", "0", key(MAXIMUM.sub("", column.name)))


def _is_marked(column: Column, rows: pl.DataFrame) -> bool:
    return rows[column.slot].count() > 0 and rows[column.slot].str.contains(OUTCOME).all()


def _says_no_question(column: Column, rows: pl.DataFrame) -> bool:
    name = MAXIMUM.sub("", column.name)
    words = [word.lower() for word in _WORD.findall(name)]
    if len(words) > 4 or "?" in name:  # the question's own text
        return False
    if name.strip() in ("%", "#") or any(_NEVER_QUESTIONS.fullmatch(word) for word in words):
        return True
    if any(map(_NO_QUESTIONS_UNLESS_MARKED.fullmatch, words)) and not _is_marked(column, rows):
        return True
    return not re.search(r"\d", name) and any(_NO_QUESTIONS_UNLESS_NUMBERED.fullmatch(word) for word in words)


def _questions(columns: list[Column], rows: pl.DataFrame, options: LogOptions, decimal_comma: bool) -> list[Column]:
    """A family is judged as a whole, so that one odd column is refused and not passed over."""
    families: dict[str, list[Column]] = defaultdict(list)
    for column in columns:
        families[_family(column)].append(column)
    marked, scored = [], []
    for family in families.values():
        text = pl.concat([rows[column.slot] for column in family]).drop_nulls()
        scores = cells.on_distinct(text, lambda values: cells.scores(values, decimal_comma, None))
        if 2 * scores.is_between(0, 1).sum() > len(text) or (MAXIMUM.search(family[0].name) and scores.count()):
            marked += family
        elif 2 * scores.count() > len(text):
            scored.append(family)
    # Points, where no column holds plain outcomes.
    points = max(scored, key=len, default=[])
    if len(points) > max(len(marked), 1):
        marked = points + [column for column in marked if _is_numbered(column)]
    elif options.pass_mark is not None and not any(map(_is_numbered, marked)):
        marked += [column for family in scored for column in family]
    if sum(map(_is_numbered, marked)) >= max(3, 0.51 * len(marked)):  # beside q1 to q40, a column of 0 and 1 is a flag
        marked = list(filter(_is_numbered, marked))
    chosen = set(marked)
    return _without_total([column for column in columns if column in chosen], rows, decimal_comma)


def _without_total(columns: list[Column], rows: pl.DataFrame, decimal_comma: bool) -> list[Column]:
    """Under any name, the first or the last column may be the sum or the mean of the rest."""
    if len(columns) < 3 or all(map(_is_numbered, columns)):
        return columns
    scores = pl.DataFrame(cells.scores(rows[c.slot], decimal_comma, None).alias(c.slot) for c in columns)
    for total in (columns[-1], columns[0]):
        own, rest = scores[total.slot], scores.drop(total.slot)
        sums = (rest.sum_horizontal(), rest.mean_horizontal(), rest.sum_horizontal() / rest.width)
        if not own.is_in([0.0, 1.0]).all() and any(((own - value).abs() < 0.01).all() for value in sums):
            return [column for column in columns if column != total]
    return columns


def _names(columns: list[Column], rows: pl.DataFrame) -> Column | None:
    """A column of names, or else the first column, if it tells every row apart."""
    first = [column for column in columns if column.slot == "0" and not _says_no_question(column, rows)]
    for column in (*matching(columns, "name", "full_name"), *first):
        values = rows[column.slot]
        only_numbers_rows = (not column.name) and values.str.contains(r"^\d+$").all()
        if values.is_unique().all() and not values.null_count() and not only_numbers_rows:
            return column
    return None
