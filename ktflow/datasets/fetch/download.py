"""Downloads a benchmark's files, checks them, and writes the log."""

import hashlib
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from tqdm import tqdm

from ktflow.datasets.fetch.benchmarks import BENCHMARKS, HOST
from ktflow.datasets.fetch.recipe import build_log
from ktflow.datasets.log_writer import log_writer
from ktflow.errors import UserError

TIMEOUT_SECONDS = 30
MAX_FILE_BYTES = 16 * 2**20  # the largest published file has 2.8 MB


def fetch(name: str, out: Path, mirror: str = HOST) -> int:
    """Returns the number of interactions written."""
    if name not in BENCHMARKS:
        raise UserError(f"There is no benchmark named {name!r}. Choose one of: {', '.join(BENCHMARKS)}.")
    benchmark = BENCHMARKS[name]
    with log_writer(out) as append:
        files = {
            file: download(f"{mirror.rstrip('/')}/{benchmark.folder}/{file}", sha256)
            for file, sha256 in benchmark.files.items()
        }
        log = build_log(benchmark, files)
        append(log)
    return log.height


def download(url: str, sha256: str) -> bytes:
    content = bytearray()
    label = url.rpartition("/")[2]
    try:
        with urlopen(url, timeout=TIMEOUT_SECONDS) as response:
            size = int(response.headers.get("Content-Length", 0))
            with tqdm(desc=label, total=size or None, unit="B", unit_scale=True) as progress:
                while len(content) <= MAX_FILE_BYTES and (chunk := response.read(2**16)):
                    content += chunk
                    progress.update(len(chunk))
    except (OSError, HTTPException, ValueError) as error:
        raise UserError(
            f"Could not download {url}: {error}.\n"
            "Nothing was written. Check the connection and try again, or name another source with --mirror."
        ) from error
    if hashlib.sha256(content).hexdigest() != sha256:
        raise UserError(
            f"The download of {url} was cut short or is not the published file: its SHA-256 differs.\n"
            "Nothing was written. Try again, or name another source with --mirror."
        )
    return bytes(content)
