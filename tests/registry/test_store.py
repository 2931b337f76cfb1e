import re
import shlex
import socket
import time

import pytest
from alembic import command
from alembic.script import ScriptDirectory
from mlflow.store.db.utils import _get_alembic_config

from ktflow.errors import UserError
from ktflow.registry.loading import load_tracer
from ktflow.registry.store import Store, open_store


def test_only_the_standing_versions_of_its_own_model_are_listed(store):
    with store.connect() as client:
        client.create_registered_model("another", {"a": "b"})
        for name in (store.name, store.name, "another"):
            client.create_model_version(name, "/elsewhere", tags={"model": "akt"})
        client.set_registered_model_alias("another", "champion", "1")
        client.delete_model_version(store.name, "4")
    assert [version.number for version in store.newest(9)] == [3, 2, 1]
    assert [version.number for version in store.newest(1, model="dkt")] == [2]
    assert store.numbered(4) is None
    assert (Store(store.root, "another", "").aliases(), Store(store.root, "absent", "").tags()) == ({"champion": 1}, {})


@pytest.mark.parametrize(("wanted", "number"), [("champion", 1), ("challenger", 2), ("1", 1), (2, 2), ("dkt", 2)])
def test_a_version_is_found_by_alias_number_or_model(two_versions, wanted, number):
    assert two_versions.find(wanted).number == number


@pytest.mark.parametrize("wanted", ["7", "0", "9" * 30, "maskt", "", "x' OR '1'='1"])
def test_an_unknown_version_is_refused_with_the_choices(two_versions, wanted):
    with pytest.raises(UserError, match="challenger, champion, dkt"):
        two_versions.find(wanted)


def test_reading_an_absent_store_creates_nothing(tmp_path):
    with pytest.raises(UserError, match="kt run"):
        Store(tmp_path, tracking_uri="").find("champion")
    assert not list(tmp_path.iterdir())


def test_a_damaged_store_is_named(tmp_path):
    (tmp_path / "mlflow.db").write_text("not a database, but long enough to have a header" * 9)
    with pytest.raises(UserError, match=r"mlflow\.db"):
        Store(tmp_path, tracking_uri="").find("champion")


def test_the_name_comes_from_the_workspaces_parameters(tmp_path):
    (tmp_path / "params.yaml").write_text("registry:\n  name: algebra\n")
    assert open_store(tmp_path).name == "algebra"


def test_a_password_stays_out_of_messages(tmp_path):
    assert str(Store(tmp_path, tracking_uri="http://me:s@cret@127.0.0.1:5000")) == "http://127.0.0.1:5000"


@pytest.mark.parametrize("variable", ["MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI"])
def test_a_relative_address_counts_from_the_workspace_in_any_folder(store, monkeypatch, tmp_path, variable):
    store.database.rename(store.root / "our team.db")
    monkeypatch.setenv(variable, "sqlite:///our team.db?timeout=9")
    monkeypatch.chdir(tmp_path)
    assert load_tracer(store.root).name == "dkt"
    assert open_store(store.root).uri.endswith("/workspace/our%20team.db?timeout=9")
    assert list(tmp_path.iterdir()) == [store.root]


def test_a_registry_apart_from_the_runs_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///runs.db")
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", "sqlite:///versions.db")
    with pytest.raises(UserError, match=r"MLFLOW_REGISTRY_URI is sqlite:///versions\.db.*one store"):
        open_store(tmp_path)


def test_with_a_bare_database_the_files_go_to_the_workspace_and_the_user_is_told(
    new_store, good_run, monkeypatch, tmp_path
):
    blank = new_store()
    # With a driver in its address, SQLite takes the path of PostgreSQL and MySQL.
    store = type(blank)(blank.root, tracking_uri=blank.uri.replace("sqlite:", "sqlite+pysqlite:"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.uri)
    monkeypatch.chdir(tmp_path)
    assert "files stay on this machine" in store.add(good_run)
    assert load_tracer(store.root).name == "dkt"
    assert not list(tmp_path.iterdir())
    (store.root / "mlruns").rename(tmp_path / "on another machine")
    with pytest.raises(UserError, match="holds only that path"):
        load_tracer(store.root)


def test_a_database_that_cannot_be_reached_fails_at_once(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        server = f"mysql+pymysql://me:secret@127.0.0.1:{closed.getsockname()[1]}/mlflow"
        for uri in (server, f"sqlite+pysqlite:///{tmp_path}"):
            start = time.monotonic()
            with pytest.raises(UserError, match="The MLflow store at") as refusal:
                Store(tmp_path, tracking_uri=uri).aliases()
            assert time.monotonic() - start < 10 and "secret" not in str(refusal.value)


def test_a_schema_that_only_lacks_tables_is_upgraded_as_it_opens(store):
    command.downgrade(_get_alembic_config(store.uri), "-1")
    assert store.aliases() == {"champion": 1, "challenger": 2}


def test_another_schema_is_refused_with_the_command_that_upgrades_it(store):
    config = _get_alembic_config(store.uri)
    command.stamp(config, ScriptDirectory.from_config(config).get_revision("head").down_revision)
    with pytest.raises(UserError, match="another version of MLflow") as refusal:
        store.aliases()
    assert shlex.split(re.search("`(.*)`", str(refusal.value))[1]) == ["mlflow", "db", "upgrade", store.uri]
    assert "aside" not in str(refusal.value)
