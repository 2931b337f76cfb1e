"""Says what forgetting some students would erase, and does it."""

from collections.abc import Iterator
from pathlib import Path

from ktflow.errors import UserError, listed
from ktflow.interactions.forgotten import FILE, Forgotten
from ktflow.workspace import paths
from ktflow.workspace.create import require_workspace
from ktflow.workspace.dvc_calls import WorkspaceBusyError
from ktflow.workspace.erasure import files
from ktflow.workspace.erasure.erase import cached_copies, erase, existing_store, list_forgotten
from ktflow.workspace.params_file import parse_params
from ktflow.workspace.run import sole_use

BEYOND_REACH = """\
Beyond its reach:
- Your own log, and what you made from it with `kt score`, `kt report` and the like. ktflow never edits those.
- A DVC remote or a cache outside the workspace, git history, backups and other copies of the workspace.
- Models that have learnt from their answers. They hold no ids. The next run trains afresh; earlier versions stay.
- A Prefect database outside the workspace, if an earlier release sent it logs that quote their rows."""


def forget(root: Path, students: list[str], confirmed: bool) -> tuple[str, bool]:
    """What it found and did, and whether they are erased. Without `students`, it is about those listed already."""
    require_workspace(root)
    if any(not student.strip() for student in students):
        raise UserError("A student's id is blank.")
    before = Forgotten.read(root)
    chosen = Forgotten().plus(students) if students else before
    strangers = [student for student in students if student not in before]
    if not confirmed:
        return "\n".join([*_findings(root, chosen, strangers), "Nothing was erased: that takes `--yes`."]), False
    forgotten = list_forgotten(root, students)
    if not forgotten:
        raise UserError("Name a student to forget.")
    try:
        with sole_use(root) as dvc:
            found = list(_findings(root, chosen, strangers))
            erase(root, dvc, forgotten)
    except WorkspaceBusyError as busy:
        with existing_store(root) as store:
            if store:
                store.forget(forgotten)
        return f"They are listed in {FILE}, but not yet erased. {busy} Then repeat this, or run `kt run`.", False
    return "\n".join([*found, f"Erased what was found. Keep {FILE}: it is what keeps them out of later runs."]), True


def _findings(root: Path, chosen: Forgotten, strangers: list[str]) -> Iterator[str]:
    """`strangers` are the given ids that were not on the list already."""
    held = {str(path.relative_to(root)): rows for path, rows in files.held_tables(root, chosen).items()}
    with existing_store(root) as store:
        if store and (rows := store.count(chosen)):
            held[f"the store, {store.url}"] = rows
    yield "To erase:"
    yield from (f"- Rows of {place}: {sum(rows.values()):,}" for place, rows in held.items())
    yield f"- Files of DVC's cache: {len(cached_copies(root, chosen)):,}. Versions' tables are kept, less their rows."
    yield "- The features, the ids quoted in work/account.json and in Prefect's logs, and scratch files."
    if any(files.held_objects((root / paths.TRIALS).rglob("*.parquet"), chosen)):
        yield f"- Experiments' trials, in {paths.TRIALS}. Their tables of results stay."
    yield BEYOND_REACH
    data = parse_params((root / paths.PARAMS).read_bytes()).get("data") or {}
    if chosen.among(map(str, data.get("keep_students") or ())):
        yield "- data.keep_students in params.yaml names them. Take them out. Earlier versions' records keep that too."
    yield ""
    present = Forgotten().plus(student for rows in held.values() for student in rows)
    if absent := [repr(student) for student in strangers if student not in present]:
        yield f"NOT FOUND: no table here has {listed(absent, 10)}. Check the spelling, and its case."
