import polars as pl
import pytest

from ktflow.errors import UserError
from ktflow.interactions.table import read_roles
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.stage import ingest
from tests.fixtures.logs import check_table


class Ingested:
    def __init__(self, out, account):
        self.path, self.account = out, account
        self.table, self.roles = pl.read_parquet(out), read_roles(out)

    def __getitem__(self, column):
        return self.table[column].to_list()


@pytest.fixture(scope="session")
def save(tmp_path_factory):
    """Writes text or bytes as a file, or a dict of name -> content as a folder, and returns the path."""

    def save(content, path=None):
        path = path or tmp_path_factory.mktemp("log") / ("logs" if isinstance(content, dict) else "log.csv")
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            for name, inner in content.items():
                save(inner, path / name)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(scope="session")
def read(save, tmp_path_factory):
    """Ingests a path, or whatever `save` takes, and checks that the account adds up."""

    def read(log, **options):
        out = tmp_path_factory.mktemp("out") / "table.parquet"
        try:
            account = ingest(save(log) if isinstance(log, str | bytes | dict) else log, out, LogOptions(**options))
        except UserError:
            assert not list(out.parent.iterdir())
            raise
        result = Ingested(out, account)
        assert account.rows_read == len(result.table) + account.rows_merged + account.rows_dropped
        assert account.interactions == len(check_table(result.table))
        return result

    return read


@pytest.fixture(scope="session")
def refusal(read):
    def refusal(log, **options):
        with pytest.raises(UserError) as caught:
            read(log, **options)
        return str(caught.value)

    return refusal
