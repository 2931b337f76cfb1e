import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def reference_data():
    """The folder of public logs. They are not part of the project."""
    folder = os.environ.get("KT_REFERENCE_DATA")
    if not folder:
        pytest.skip("KT_REFERENCE_DATA is not set")
    return Path(folder).resolve()
