"""The layout of DKT, DKVMN, AKT and pyKT: for each student a heading, then a line of values for each column."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from ktflow.errors import UserError
from ktflow.interactions.answers import number_answers
from ktflow.tasks.ingest.reading import chunk
from ktflow.tasks.ingest.reading.chunk import Chunk, Header
from ktflow.tasks.ingest.reading.text import Text

# Lines a student -> what those after the heading hold.
COLUMNS = {
    3: ("concepts", "correct"),
    4: ("question", "concepts", "correct"),
    6: ("question", "concepts", "correct", "time", "response_time"),
}
ABSENT = ["NA"]  # a whole line, where pyKT's source lacks the column
_TO_COMMAS = str.maketrans(";\t", ",,")  # as spreadsheets save these files
Line = tuple[int, list[str]]


def lines_a_student(first_lines: Sequence[str]) -> int | None:
    """None if the lines do not begin a file of sequences."""
    lines = [values for _, values in _split(enumerate(first_lines))]
    for size, columns in COLUMNS.items():
        # Two students settle it, and faults further down are then reported by their line.
        students = [lines[start : start + size] for start in (0, size) if start + size <= len(lines)]
        answers = {value for student in students for value in student[1 + columns.index("correct")]}
        if students and all(map(_is_whole, students)) and answers <= {"0", "1", "0.0", "1.0"}:
            ends_well = len(lines) % size == 0 or len(lines) > 2 * size
            if ends_well and any(character.isdigit() for character in "".join(lines[0])):
                return size
    return None


def read_sequences(text: Text, first_lines: Sequence[str], numbers: Iterator[int]) -> Iterator[Chunk]:
    """`numbers` names the students whose heading is only a length."""
    size = lines_a_student(first_lines)
    if size is None:
        raise UserError(
            f"{text.name} is not in the sequences format: a heading, then 2, 3 or 5 equally long lines a student."
        )
    sample = [values for _, values in _split(enumerate(first_lines))]
    ends_in_length = all(
        heading[-1] == str(len(answers))
        for heading, answers in zip(sample[::size], sample[1 + COLUMNS[size].index("correct") :: size], strict=False)
    )
    columns = [name for name, values in zip(COLUMNS[size], sample[1:], strict=False) if values != ABSENT]
    header = Header(("student", "order", *columns), format="sequences")
    rows: list[tuple[str, ...]] = []
    lines: list[int] = []
    answered: Counter[str] = Counter()
    remaining = _split(enumerate(text, 1))
    while student_lines := list(islice(remaining, size)):
        (line, heading), *body = student_lines
        if len(student_lines) < size or not _is_whole([values for _, values in student_lines]):
            raise UserError(
                f"{text.name}, line {line}: a student needs a heading and {size - 1} equally long lines, but these"
                f" hold {', '.join(str(len(values)) for _, values in student_lines)} values. Mend or remove them."
            )
        student = heading[-1] if not ends_in_length else heading[0] if len(heading) == 2 else str(next(numbers))
        length = max(len(values) for _, values in body)
        found = {name: values * (length // len(values)) for name, (_, values) in zip(COLUMNS[size], body, strict=True)}
        orders = [answered[student] + order for order in _orders({name: found[name] for name in columns})]
        answered[student] = orders[-1]
        rows += zip([student] * length, map(str, orders), *(found[name] for name in columns), strict=True)
        lines += [line] * length
        if len(rows) * len(header.names) > chunk.CHUNK_CELLS:
            yield chunk.chunk_of_rows(header, rows, text.name, lines)
            rows, lines = [], []
    yield chunk.chunk_of_rows(header, rows, text.name, lines)


def _split(lines: Iterable[tuple[int, str]]) -> Iterator[Line]:
    for number, line in lines:
        if values := line.strip().translate(_TO_COMMAS).rstrip(","):
            yield number, [value.strip() for value in values.split(",")]


def _is_whole(student: list[list[str]]) -> bool:
    heading, *body = student
    return len(heading) <= 2 and len({len(values) for values in body if values != ABSENT}) == 1


def _orders(columns: dict[str, list[str]]) -> Iterable[int]:
    correct = columns["correct"]
    if "question" not in columns or "concepts" not in columns:
        return range(1, len(correct) + 1)
    return number_answers(
        zip(columns["concepts"], columns["question"], correct, columns.get("time", correct), strict=True)
    )
