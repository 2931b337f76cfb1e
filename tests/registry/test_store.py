import pytest

from ktflow.errors import UserError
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
