"""Hashes of values, of files, and of the code that a module uses."""

import ast
import hashlib
import json
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

from ktflow.system.files import replace_bytes

KTFLOW = Path(__file__).resolve().parents[1]


def value_hash(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:32]


def file_hash(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def file_stamp(path: Path) -> str:
    """Changes whenever the file is written to. Empty if it is missing."""
    with suppress(FileNotFoundError):
        stat = path.stat()
        return f"{stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
    return ""


def files_hash(files: list[Path], root: Path, memo: Path) -> str:
    """Of their contents and their names under `root`. `memo` spares reading a file again until its stamp changes."""
    known: dict[str, str] = {}
    with suppress(FileNotFoundError, ValueError):
        known = json.loads(memo.read_bytes())
    stamps = list(map(file_stamp, files))
    hashes = [known.get(stamp) or file_hash(path) for path, stamp in zip(files, stamps, strict=True)]
    replace_bytes(memo, json.dumps(dict(zip(stamps, hashes, strict=True))).encode())
    return value_hash([(str(path).removeprefix(str(root)), digest) for path, digest in zip(files, hashes, strict=True)])


@cache
def code_hash(*modules: str) -> str:
    """Changes when, and only when, one of the modules' `code_files` does."""
    return value_hash([{name: file_hash(path) for name, path in code_files(module).items()} for module in modules])


def code_files(module: str) -> dict[str, Path]:
    """The module's file, or a package's whole folder, and all of ktflow and of its own project that those import.

    Each is named by its path from the folder that it is imported from.
    """
    top = module.partition(".")[0]
    spec = find_spec(top)
    assert spec
    own = Path(next(iter(spec.submodule_search_locations or ()), spec.origin or "")).resolve().parent
    among_libraries = own == Path(sysconfig.get_path("purelib")).resolve()

    def files(name: str, whole: bool = False) -> Iterator[tuple[Path, Path]]:
        first = name.partition(".")[0]
        root = KTFLOW.parent if first == KTFLOW.name else own
        place = root.joinpath(*name.split("."))
        if first in (KTFLOW.name, top) or not among_libraries:
            paths = [place.with_suffix(".py"), *(place.rglob("[!.]*") if whole else [place / "__init__.py"])]
            yield from ((root, path) for path in paths if path.is_file() and path.suffix != ".pyc")

    waiting, found = list(files(module, whole=True)), {}
    while waiting:
        root, path = waiting.pop()
        if (name := path.relative_to(root).as_posix()) not in found:
            found[name] = path
            waiting += [file for imported in _imported_names(root, path) for file in files(imported)]
    return found


@cache
def _imported_names(root: Path, path: Path) -> list[str]:
    """For `from a import b`, both a and a.b, since b may be a module."""
    statements: list[Any] = list(ast.parse(path.read_bytes()).body) if path.suffix == ".py" else []
    imported = []
    while statements:
        match statements.pop():
            case ast.Import(names):
                imported += [alias.name for alias in names]
            case ast.ImportFrom(module, names, level):
                source = resolve_name("." * level + (module or ""), ".".join(path.parent.relative_to(root).parts))
                imported += [source, *(f"{source}.{alias.name}" for alias in names)]
            case block:
                statements += [inner for part in ("body", "orelse", "handlers") for inner in getattr(block, part, [])]
    return imported
