"""Decides the role of each of a log's other columns from its values."""

from ktflow.errors import UserError
from ktflow.interactions.options import setting
from ktflow.interactions.survey.evidence import Evidence
from ktflow.interactions.table import Role


def find_role(name: str, role: Role, by_user: bool, evidence: Evidence) -> tuple[Role | None, str]:
    """The role, or None to leave the column out. If that is not `role`, also the decision in words."""
    if by_user and role == "context" and (cause := evidence.context_leak(name)):
        raise UserError(
            f"{name!r} cannot have been known before the answer: {cause}. Take it out of {setting('context')}."
        )
    if by_user or role == "group":
        return role, ""
    if not evidence.describes_student(name):
        cause = evidence.context_leak(name) if role == "context" else evidence.leak(name)
    elif evidence.sums_up_student(name):
        cause = "it is one figure for each student, which may sum up their later answers"
    else:
        return "group", (
            f"{name!r} describes the student, so it is kept as a group and is no input."
            f" If it is known before their first answer, and should be one: {setting('context', 'COLUMN')}."
        )
    if cause is None:
        return role, ""
    return None, (
        f"{name!r} is left out: {cause}. If it is known before each answer: {setting('context', 'COLUMN')}."
        f" If just after it: {setting('outcome', 'COLUMN')}."
    )
