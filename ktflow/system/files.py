"""Writing that survives a kill, and the recognition of a full disk."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ktflow.errors import UserError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
NEARLY_FULL = 2**20  # bytes


@contextmanager
def written_whole(out: Path) -> Iterator[Path]:
    """Yields a path, in a scratch folder of its own, that becomes `out` if the block succeeds."""
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=out.parent, prefix=".writing-") as scratch:
            draft = Path(scratch).resolve() / out.name
            yield draft
            draft.replace(out)
    except OSError as error:
        raise UserError(f"Cannot write {out}: {error.strerror or error}. Free some space or write elsewhere.") from None


def replace_bytes(path: Path, content: bytes) -> None:
    """Leaves the old content or the new, never a part. An unchanged file is not touched."""
    if not (path.is_file() and path.read_bytes() == content):
        with written_whole(path.resolve()) as draft:
            draft.write_bytes(content)
            if path.exists():
                shutil.copymode(path, draft)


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
