"""A caution for figures that rest on few students."""

FEW_STUDENTS = 30  # below this, resampling students gives intervals that are too narrow


def caution(students: int) -> str:
    """Empty if they are enough."""
    if students >= FEW_STUDENTS:
        return ""
    return (
        f"Caution: these figures rest on {students} student{'s' * (students != 1)}. With fewer than {FEW_STUDENTS},"
        " they are rough, and a 95% interval is likely too narrow."
    )
