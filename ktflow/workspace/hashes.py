"""Hashes of values, of the code that a module uses, and of a log."""

import ast
import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from ktflow.workspace.disk import replace_bytes

PACKAGE = Path(__file__).resolve().parents[1]


def value_hash(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, default=str).encode()).hexdigest()[:16]


def code_hash(*modules: str) -> str:
    """Changes when, and only when, one of `code_files(modules)` does."""
    return value_hash([(path.relative_to(PACKAGE), _source_hash(path)) for path in code_files(modules)])


def code_files(modules: Iterable[str]) -> list[Path]:
    """The modules' files (a package's whole folder) and all of ktflow that they import, directly or not."""
    waiting = [path for module in modules for path in _files_named(module)]
    found: set[Path] = set()
    while waiting:
        path = waiting.pop()
        if path not in found:
            found.add(path)
            waiting.extend(_imported_files(path))
    return sorted(found)


def log_hash(files: list[Path], root: Path, memo: Path) -> str:
    """Of the files' contents. `memo` spares reading them again while their sizes and times stay the same."""
    stamps = [(str(path), (stat := path.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path in files]
    stamp = value_hash(stamps)
    with suppress(FileNotFoundError, ValueError, KeyError):
        return json.loads(memo.read_bytes())[stamp]
    digest = value_hash([(str(path).removeprefix(str(root)), _file_hash(path)) for path in files])
    replace_bytes(memo, json.dumps({stamp: digest}).encode())
    return digest


def _file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


_source_hash = cache(_file_hash)


def _files_named(module: str) -> list[Path]:
    path = PACKAGE.parent.joinpath(*module.split("."))
    if not path.is_dir():
        return [path.with_suffix(".py")]
    hidden = (".", "__pycache__")
    return [
        file
        for file in path.rglob("*")
        if file.is_file() and not any(part.startswith(hidden) for part in file.relative_to(path).parts)
    ]


@cache
def _imported_files(path: Path) -> list[Path]:
    if path.suffix != ".py":
        return []
    files = []
    for names in _imported_names(path):
        places = (PACKAGE.parent.joinpath(*name.split(".")) for name in names if name.split(".")[0] == PACKAGE.name)
        candidates = (file for place in places for file in (place.with_suffix(".py"), place / "__init__.py"))
        files += [file for file in candidates if file.is_file()][:1]
    return files


def _imported_names(path: Path) -> Iterator[list[str]]:
    """For each name imported, the modules that it may be or come from. Imports are absolute: ruff checks that."""
    statements: list[Any] = list(ast.parse(path.read_bytes()).body)
    while statements:
        match statements.pop():
            case ast.Import(names):
                yield from ([alias.name] for alias in names)
            case ast.ImportFrom(str(module), names):
                yield from ([f"{module}.{alias.name}", module] for alias in names)
            case block:
                statements += [inner for part in ("body", "orelse", "handlers") for inner in getattr(block, part, [])]
