"""`kt forget` for the service."""

import threading
from contextlib import closing
from pathlib import Path

from ktflow.errors import UserError
from ktflow.interactions.store import AnswerStore
from ktflow.system.processes import Worker
from ktflow.workspace import paths

ONE_AT_A_TIME = threading.Lock()  # each takes a process of some hundred MB


def forget_students(root: Path, store: AnswerStore | None, students: list[str], confirmed: bool) -> tuple[str, bool]:
    """What it found and did, and whether they are erased everywhere."""
    if (root / paths.PIPELINE).exists():
        from ktflow.workspace.forget import forget  # noqa: PLC0415 (other requests are spared DVC)

        with ONE_AT_A_TIME, closing(Worker({})) as worker:  # DVC changes a process's folder
            return worker.call(forget, root, students, confirmed)
    if store is None:
        raise UserError(
            "This service has neither a workspace nor a store. Run `kt forget` where the models are trained."
        )
    listed = store.forgotten().plus(students)
    found = f"The store has {sum(store.count(listed).values()):,} of their answers."
    if not confirmed:
        return f"{found} Nothing was erased.", False
    store.forget(listed)
    store.compact()
    return f"{found} Those are deleted. The rest goes at the next `kt run` of the workspace that trains.", False
