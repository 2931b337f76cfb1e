import pytest

from ktflow.errors import UserError
from ktflow.registry.catalog import open_catalog
from ktflow.registry.client import connect
from ktflow.registry.client_catalog import ClientCatalog
from ktflow.registry.sqlite_catalog import SqliteCatalog
from ktflow.registry.store import Store, open_store


def answers(catalog):
    searches = [catalog.newest(count, tag) for count in (1, 9) for tag in (None, ("model", "dkt"), ("model", "no"))]
    return catalog.aliases(), catalog.tags(), [catalog.numbered(number) for number in range(1, 6)], searches


def test_reading_sqlite_directly_gives_the_answers_of_mlflows_client(store):
    with connect(store) as client:
        for name in (store.name, store.name, "another"):
            if name != store.name:
                client.create_registered_model(name, {"a": "b"})
            client.create_model_version(name, "/elsewhere", tags={"model": "dkt"})
        client.set_registered_model_alias("another", "champion", "1")
        client.delete_model_version(store.name, "4")
    assert [version.number for version in SqliteCatalog(store).newest(9)] == [3, 2, 1]
    for name in (store.name, "another", "absent"):
        named = Store(store.root, name, "")
        assert answers(SqliteCatalog(named)) == answers(ClientCatalog(named))


@pytest.mark.parametrize(("wanted", "number"), [("champion", 1), ("challenger", 2), ("1", 1), (2, 2), ("dkt", 2)])
def test_a_version_is_found_by_alias_number_or_model(two_versions, wanted, number):
    assert open_catalog(two_versions).find(wanted).number == number


@pytest.mark.parametrize("wanted", ["7", "0", "9" * 30, "maskt", "", "x' OR '1'='1"])
def test_an_unknown_version_is_refused_with_the_choices(two_versions, wanted):
    with pytest.raises(UserError, match="challenger, champion, dkt"):
        open_catalog(two_versions).find(wanted)


def test_reading_an_absent_store_creates_nothing(tmp_path):
    with pytest.raises(UserError, match="kt run"):
        open_catalog(Store(tmp_path, tracking_uri="")).find("champion")
    assert not list(tmp_path.iterdir())


def test_a_damaged_store_is_named(tmp_path):
    (tmp_path / "mlflow.db").write_text("not a database, but long enough to have a header" * 9)
    with pytest.raises(UserError, match=r"mlflow\.db"):
        open_catalog(Store(tmp_path, tracking_uri="")).find("champion")


def test_the_name_comes_from_the_workspaces_parameters(tmp_path):
    (tmp_path / "params.yaml").write_text("registry:\n  name: algebra\n")
    assert open_store(tmp_path).name == "algebra"


def test_a_password_stays_out_of_messages(tmp_path):
    assert str(Store(tmp_path, tracking_uri="http://me:s@cret@127.0.0.1:5000")) == "http://127.0.0.1:5000"
