"""The files of DKT, AKT, pyKT and pyEdmine: for each student a heading, then a line of values for each column."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, product, takewhile

from ktflow.errors import UserError
from ktflow.interactions.answers import number_answers
from ktflow.tasks.ingest.reading import chunk
from ktflow.tasks.ingest.reading.chunk import Chunk, Header
from ktflow.tasks.ingest.reading.sequence_lines import ABSENT, NOT_ANSWERED, Student, holds_outcomes, name_lines
from ktflow.tasks.ingest.reading.text import Text

SAMPLE_CHARACTERS = 100_000
# pyEdmine's first line: the names of the lines with one value, then of those with a value an answer.
NAMES = re.compile(r"\s*((?:\w+,)*\w+);((?:\w+,)*\w+_seq(?:,\w+)*)[,;\s]*$")
_PYEDMINE_FIELDS = {
    "question_seq": "question",
    "concept_seq": "concepts",
    "correctness_seq": "correct",
    "correct_seq": "correct",
    "time_seq": "time",
    "mask_seq": "mask",
}
_HEADING_LINES, _VALUE_LINES = range(1, 4), range(2, 21)
_ANSWERS = re.compile(r"^(?:-?[01](?:\.0)? *([,;\t ]) *)+-?[01](?:\.0)?[,;\s]*$", re.MULTILINE)
_PRINTED_TUPLE = re.compile(r"^\('?([^,']*)'?,\)")  # pyKT's headings, with some releases of pandas
_MINUS_ONE = {"-1", "-1.0"}
_PADDING = {*NOT_ANSWERED, "0", "0.0"}
Line = tuple[int, list[str]]


@dataclass(frozen=True)
class Shape:
    """What the lines of one student hold."""

    heading: int  # lines, like the next
    values: int
    columns: dict[str, int]  # a field, or the name of another column -> its line among those of values
    student: int | None  # its place among the heading's values, like the next
    length: int | None


def begins_sequences(lines: list[str]) -> bool:
    return _size([values for _, values in _split(enumerate(lines), _separator("".join(lines)))]) is not None


def read_sequences(text: Text, mapped: Mapping[str, str], numbers: Iterator[int]) -> Iterator[Chunk]:
    """`numbers` names the students whose heading is only a length."""
    names = NAMES.match(text.peek(2000).partition("\n")[0])
    if names:
        text.line()
    sample = text.block(SAMPLE_CHARACTERS)
    while sample.count("\n") < chunk.TITLE_ROWS and (more := text.line()):
        sample += more
    text.put_back(sample)
    separator = _separator(sample)
    if names:
        shape = _named_shape(names[1].split(","), names[2].split(","), mapped, text.name)
    else:
        shape = _guessed_shape(
            [values for _, values in _split(enumerate(sample.split("\n")), separator)], mapped, text.name
        )
    shown = [name for name in shape.columns if name != "mask"]
    header = Header(("student", "order", *(mapped.get(name, name) for name in shown)), format="sequences")
    rows: list[tuple[str | None, ...]] = []
    lines: list[int] = []
    answered: Counter[str] = Counter()
    remaining = _split(enumerate(text, text.lines_read + 1), separator)
    while numbered := list(islice(remaining, shape.heading + shape.values)):
        line, student_lines = numbered[0][0], [values for _, values in numbered]
        if len(numbered) < shape.heading + shape.values or not _is_whole(student_lines, shape.heading):
            raise UserError(
                f"{text.name}, line {line}: a student needs a heading and {shape.values} equally long lines, but these"
                f" hold {', '.join(str(len(values)) for values in student_lines)} values. Mend or remove them."
            )
        heading, found = _heading(student_lines, shape.heading), _answers(student_lines, shape)
        student = str(next(numbers)) if shape.student is None else heading[min(shape.student, len(heading) - 1)]
        orders = [answered[student] + order for order in _orders(found)]
        answered[student] = max(orders, default=answered[student])
        rows += zip([student] * len(orders), map(str, orders), *(found[name] for name in shown), strict=True)
        lines += [line] * len(orders)
        if len(rows) * len(header.names) > chunk.CHUNK_CELLS:
            yield chunk.chunk_of_rows(header, rows, text.name, lines)
            rows, lines = [], []
    yield chunk.chunk_of_rows(header, rows, text.name, lines)


def _separator(sample: str) -> str:
    """That of the answers, since a name can hold any other. Spreadsheets save these files with `;` or tabs."""
    marks = Counter(_ANSWERS.findall(sample))
    return max(",;\t ", key=lambda mark: (marks[mark], mark != " " and sample.count(mark)))


def _split(lines: Iterable[tuple[int, str]], separator: str) -> Iterator[Line]:
    for number, line in lines:
        if values := _PRINTED_TUPLE.sub(r"\1", line.strip()).rstrip(separator):
            yield number, [value.strip() for value in values.split(separator)]


def _heading(student: Student, lines: int) -> list[str]:
    return [value for values in student[:lines] for value in values]


def _is_whole(student: Student, heading: int) -> bool:
    short = all(len(values) <= (2 if heading == 1 else 1) for values in student[:heading])
    return short and len({len(values) for values in student[heading:] if values != ABSENT}) == 1


def _whole_students(lines: list[list[str]], heading: int, values: int) -> list[Student]:
    students = (lines[start : start + heading + values] for start in range(0, len(lines), heading + values))
    return list(takewhile(lambda one: len(one) == heading + values and _is_whole(one, heading), students))


def _size(lines: list[list[str]]) -> tuple[int, int] | None:
    """The lines of heading and of values that fit the most of a file's beginning. None if it is not sequences."""
    best, most = None, 0
    for heading, values in product(_HEADING_LINES, _VALUE_LINES):
        students = _whole_students(lines, heading, values)
        covered = len(students) * (heading + values)
        # Two students settle it, and faults further down are then reported by their line.
        if covered <= most or (len(students) < 2 and covered < len(lines)):
            continue
        outcomes = [holds_outcomes(students[:2], line) for line in range(heading, heading + values)]
        has_length = str(max(map(len, students[0][heading:]))) in _heading(students[0], heading)
        # Unless a length tells otherwise, equally long lines of outcomes are a table with a column a question.
        is_table = not has_length and (all(outcomes) or (len({*map(len, lines)}) == 1 and len(lines) > 6))
        if any(outcomes) and not is_table and re.search(r"\d", "".join(_heading(students[0], heading))):
            best, most = (heading, values), covered
    return best


def _guessed_shape(lines: list[list[str]], mapped: Mapping[str, str], file: str) -> Shape:
    if (size := _size(lines[: chunk.TITLE_ROWS])) is None:
        raise UserError(
            f"{file} is not in the sequences format: for each student a heading, then equally long lines of values,"
            " one of them the answers as 0 and 1."
        )
    heading, values = size
    students = _whole_students(lines, heading, values)
    places = list(range(min(len(_heading(student, heading)) for student in students)))
    length = next((place for place in reversed(places) if _is_length(students, heading, place)), None)
    ids = [place for place in places if place != length]
    # AKT's heading is a running number and then the student.
    student = None if not ids else ids[-1] if heading == 1 else ids[0]
    bodies = [one[heading:] for one in students]
    fields = name_lines(bodies, heading, mapped, file)
    others = (line for line in range(values) if line not in fields.values())
    columns = fields | {f"line{heading + n + 1}": n for n in others if any(body[n] != ABSENT for body in bodies)}
    return Shape(heading, values, columns, student, length)


def _is_length(students: list[Student], heading: int, place: int) -> bool:
    """Whether this value of the heading mostly says where the answers end, and any padding begins."""
    fits = sum(_pads_after(_heading(student, heading)[place], student[heading:]) for student in students)
    return 2 * fits > len(students)


def _pads_after(length: str, lines: list[list[str]]) -> bool:
    if not (length.isdecimal() and len(length) < 10 and 0 < int(length) <= max(map(len, lines))):
        return False
    return all(_PADDING.issuperset(values[int(length) :]) for values in lines)


def _named_shape(single: list[str], listed: list[str], mapped: Mapping[str, str], file: str) -> Shape:
    fields = {name: field for name, field in _PYEDMINE_FIELDS.items() if field not in mapped}
    fields |= {name: field for field, name in mapped.items()}
    columns = {fields.get(name, name): line for line, name in enumerate(listed)}
    if "correct" not in columns:
        raise UserError(f"{file} names no line correctness_seq in its first line. Give the answers' line that name.")
    student, length = (single.index(name) if name in single else None for name in ("user_id", "seq_len"))
    return Shape(len(single), len(listed), columns, student, length)


def _answers(student: Student, shape: Shape) -> dict[str, list[str]]:
    """Each column's values, without the padding."""
    body = student[shape.heading :]
    count = max(map(len, body))
    found = {name: body[line] * (count // len(body[line])) for name, line in shape.columns.items()}
    heading = _heading(student, shape.heading)
    stated = heading[shape.length] if shape.length is not None and shape.length < len(heading) else ""
    if _pads_after(stated, [found[name] for name in ("question", "concepts", "correct") if name in found]):
        count = int(stated)
    mask = found.pop("mask", [])
    if count == len(found["correct"]) and "0" not in mask and _MINUS_ONE.isdisjoint(found["correct"]):
        return found
    kept = [at for at in range(count) if found["correct"][at] not in _MINUS_ONE and mask[at : at + 1] != ["0"]]
    return {name: [values[at] for at in kept] for name, values in found.items()}


def _orders(columns: dict[str, list[str]]) -> Iterable[int]:
    correct = columns["correct"]
    if "question" not in columns or "concepts" not in columns:
        return range(1, len(correct) + 1)
    return number_answers(
        zip(columns["concepts"], columns["question"], correct, columns.get("time", correct), strict=True)
    )
