"""Writing that survives a kill, and the recognition of a full disk."""

import errno
import os
import shutil
from pathlib import Path

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
NEARLY_FULL = 2**20  # bytes


def replace_bytes(path: Path, content: bytes) -> None:
    """Leaves the old content or the new, never a part. An unchanged file is not touched."""
    if path.is_file() and path.read_bytes() == content:
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.draft")
    try:
        draft.write_bytes(content)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def explain_full_disk(error: BaseException, folder: Path) -> str | None:
    """A message if `error` comes from lack of room. Each library wraps that in an error of its own."""
    texts, cause = [], error
    while cause:
        texts.append(str(cause))
        cause = cause.__cause__ or cause.__context__  # type: ignore[assignment]
    reasons = [reason for reason in map(os.strerror, NO_ROOM) if any(reason in text for text in texts)]
    if not reasons and shutil.disk_usage(folder).free >= NEARLY_FULL:
        return None
    return (
        f"The disk is full: there is no room to write in {folder} ({(reasons or ['under 1 MB is free'])[0]}).\n"
        "Free some space (`kt prune` empties the cache of old runs) and run again. Finished epochs are kept."
    )
