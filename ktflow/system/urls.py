"""Addresses of databases and of remote files. Their passwords come from the environment, so that nothing stores one."""

import re
from pathlib import Path

from ktflow.errors import UserError

DATABASE_PASSWORD = "KT_DATABASE_PASSWORD"
SQLITE = "sqlite:///"
DATABASES = ("sqlite", "postgres", "postgresql", "mysql", "mariadb", "mssql", "oracle")
_PASSWORD = re.compile(r"://[^/@:]*:.+@|[?&;]\w*(password|passwd|pwd|secret|token|sig|signature)\w*=", re.I)

Source = Path | str  # of a log: a local path, or a URL


def is_url(text: str) -> bool:
    return bool(re.match(r"[A-Za-z][\w+.-]+://", text))


def is_database(url: str) -> bool:
    return re.split("[+:]", url.lower())[0] in DATABASES


def refuse_password(url: str) -> None:
    if _PASSWORD.search(url):
        place = DATABASE_PASSWORD if is_database(url) else "the environment variables that its fsspec package reads"
        raise UserError(f"The {url.partition(':')[0]} address holds a password or a secret. Move that to {place}.")


def sqlite_path(url: str) -> Path | None:
    return Path(url.removeprefix(SQLITE)) if url.startswith(SQLITE) else None


def located(text: str, folder: Path = Path()) -> Source:
    """A relative path counts from `folder`, in the address of a SQLite file too."""
    if not is_url(text):
        return folder / Path(text).expanduser()
    refuse_password(text)
    file = sqlite_path(text)
    return SQLITE + str((folder / file.expanduser()).absolute()) if file else text
