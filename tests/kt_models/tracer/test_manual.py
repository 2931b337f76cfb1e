import re
from pathlib import Path

MANUAL = Path(__file__).parents[3] / "docs" / "serving.md"


def test_the_manuals_example_runs_and_gives_the_columns_that_it_names(two_versions, monkeypatch):
    monkeypatch.chdir(two_versions.root)
    setup, _, calls = re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1].rpartition("\n\n")
    names = {}
    exec(setup, names)
    for line in calls.splitlines():
        call, _, comment = line.partition("  # ")
        result = eval(call, names)
        assert len(result) > 0 and comment.endswith((", ".join(result.columns), f"and {result.columns[-1]}"))
