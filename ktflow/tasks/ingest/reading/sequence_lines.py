"""Tells from their values what the lines of a file of sequences hold."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import combinations, groupby, pairwise

from ktflow.errors import UserError
from ktflow.interactions.options import setting

Student = list[list[str]]  # lines of values
ABSENT = ["NA"]  # a whole line, where pyKT's source lacks the column
NOT_ANSWERED = {"-1", "-1.0", "", "NA", "nan"}
LINE_NAME = re.compile(r"(?i)(?:line)?[ _]?(\d{1,2})")
_OUTCOMES = {"0", "1", "0.0", "1.0"}
_TIME = re.compile(r"\d{9,}(\.\d+)?|\d{4}-\d\d-\d\d.*")
_NO_TIME = {*NOT_ANSWERED, "0"}
_PYKT = ("question", "concepts", "correct", "time", "response_time")
_LEAST_REPEATS = 5  # of questions, to judge whether their concepts stay the same


def holds_outcomes(students: list[Student], line: int) -> bool:
    values = {value for student in students for value in student[line]} - NOT_ANSWERED
    return bool(values) and values <= _OUTCOMES


def name_lines(students: list[Student], heading: int, mapped: Mapping[str, str], file: str) -> dict[str, int]:
    """The line of each field, from 0 after the `heading` lines. A user's map counts from 1 and includes those."""
    count = len(students[0])
    free = [line for line in range(count) if any(student[line] != ABSENT for student in students)]
    numbers = {field: int(match[1]) for field, name in mapped.items() if (match := LINE_NAME.fullmatch(name))}
    fields = {field: number - heading - 1 for field, number in numbers.items()}
    if wrong := [field for field, line in fields.items() if line not in free]:
        raise _unclear(students, heading, f"{file} has no line {numbers[wrong[0]]} of values for the {wrong[0]}")
    if not fields and count >= len(_PYKT) and _in_pykt_order(students, free):
        return {field: line for line, field in enumerate(_PYKT) if line in free}

    def left() -> list[int]:
        return [line for line in free if line not in fields.values()]

    times = [line for line in left() if _holds_times(students, line)]
    if "time" not in fields and len(times) == 1:
        fields["time"] = times[0]
    if "correct" not in fields:
        if (line := _answers(students, left())) is None:
            raise _unclear(students, heading, f"The values in {file} do not tell which line holds the answers")
        fields["correct"] = line
    if "question" in fields or "concepts" in fields:
        return fields
    if not (ids := _ids(students, [line for line in left() if line not in times], fields["correct"])):
        raise _unclear(students, heading, f"The values in {file} do not tell the questions from the concepts")
    return fields | ids


def _holds_times(students: list[Student], line: int) -> bool:
    if not all(_TIME.fullmatch(value) or value in _NO_TIME for student in students for value in student[line]):
        return False
    lines = [[value for value in student[line] if value not in _NO_TIME] for student in students]
    steps = [first <= second for values in lines for first, second in pairwise(values)]
    return any(lines) and sum(steps) >= 0.9 * len(steps)  # long ids do not rise


def _in_pykt_order(students: list[Student], present: list[int]) -> bool:
    swapped = _decides(students, 0, 1) is False and _decides(students, 1, 0)
    counts_up = all(
        (len(first), first) <= (len(second), second) or second in NOT_ANSWERED
        for student in students
        for first, second in pairwise(student[3])
    )
    timed = 3 not in present or _holds_times(students, 3) or (counts_up and not holds_outcomes(students, 3))
    return holds_outcomes(students, 2) and timed and not swapped


def _answers(students: list[Student], lines: list[int]) -> int | None:
    candidates = [line for line in lines if holds_outcomes(students, line)]
    if len(candidates) == 1:
        return candidates[0]
    # Two concepts can be 0 and 1 as well, but a question always has the same. A mask has only one value.
    varied = [
        line
        for line in candidates
        if len({value for student in students for value in student[line]} - NOT_ANSWERED) > 1
        and not any(_decides(students, other, line) for other in lines if other != line)
    ]
    if len(varied) == 1:
        return varied[0]
    usual = candidates and (len(lines) == 2 or not varied) and candidates[-1] == lines[-1]
    return lines[-1] if usual else None


def _ids(students: list[Student], lines: list[int], answers: int) -> dict[str, int]:
    if len(lines) == 1:
        return {"concepts": lines[0]}
    pairs = []
    for first, second in combinations(lines, 2):
        forward, backward = _decides(students, first, second), _decides(students, second, first)
        if len(lines) == 2 and second < answers:  # as in most toolkits, so it takes less to believe
            forward = forward or (forward is None and not backward)
            backward = backward is not False
        if forward or backward:
            pairs.append((first, second) if forward else (second, first))
    return dict(zip(("question", "concepts"), pairs[0], strict=True)) if len(pairs) == 1 else {}


def _decides(students: list[Student], question: int, concept: int) -> bool | None:
    """Whether a value of one line comes with the same values of another each time. None if too few come again."""
    last: dict[str, set[str]] = {}
    same: list[bool] = []
    kinds: Counter[frozenset[str]] = Counter()
    for student in students:
        # Some toolkits repeat an answer for each of its concepts.
        for value, run in groupby(zip(student[question], student[concept], strict=False), key=lambda pair: pair[0]):
            concepts = {pair[1] for pair in run}
            if value not in NOT_ANSWERED:
                same += [last[value] == concepts] if value in last else []
                last[value] = concepts
                kinds[frozenset(concepts)] += 1
    if len(same) < _LEAST_REPEATS:
        return None
    differ_by_chance = 1 - sum((count / kinds.total()) ** 2 for count in kinds.values())
    return same.count(False) / len(same) <= differ_by_chance / 4


def _unclear(students: list[Student], heading: int, problem: str) -> UserError:
    lines = [f"  line {n}: {','.join(values[:8])[:80]}" for n, values in enumerate(students[0], heading + 1)]
    fix = setting("map", "question=line2 --map concepts=line3 --map correct=line4")
    return UserError("\n".join([f"{problem}. The first student's lines begin:", *lines, f"Name them, as in {fix}."]))
