import pytest

from ktflow.registry.catalog import open_catalog
from ktflow.registry.store import open_store
from ktflow.workspace.layout import Layout
from ktflow.workspace.params_file import Changes
from ktflow.workspace.run import open_run


@pytest.fixture(scope="session")
def run_stages():
    """`kt run` without the seconds that Prefect takes to start. Returns the stages that were out of date."""

    def run(root, *settings, until="register", allow_shrink=False, **changes):
        with open_run(Layout(root), Changes(settings=list(settings), **changes), allow_shrink) as opened:
            names = list(opened.dvc.stages)
            for name in names[: names.index(until) + 1]:
                opened.stage(name)
        return [name for name in opened.started if name not in ("check", "register")]

    return run


@pytest.fixture(scope="session")
def registered():
    """The version numbers in a workspace's registry, and its aliases."""

    def read(root):
        catalog = open_catalog(open_store(root))
        return sorted(version.number for version in catalog.newest(100)), catalog.aliases()

    return read
