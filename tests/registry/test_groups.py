import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from ktflow.registry.groups import MOST_GROUPS, POOLED, measure_groups, read_groups


def scored_groups(sizes, errors=None, seed=0):
    """Each student gives 30 answers. A group's predictions are too high by its entry in `errors`."""
    rng, names = np.random.default_rng(seed), [name for name, size in sizes.items() for _ in range(30 * size)]
    chance = rng.uniform(0.2, 0.8, len(names))
    student, position = np.divmod(np.arange(len(names)), 30)
    p = chance + [(errors or {}).get(name, 0) for name in names]
    rows = {"student": student, "position": position, "correct": (rng.random(len(names)) < chance) * 1, "p": p}
    return pl.DataFrame(rows), pl.DataFrame({"school": names})


def test_a_misjudged_group_stands_out_and_a_sound_one_does_not():
    scored, groups = scored_groups({"sound": 80, "overrated": 80}, {"overrated": 0.1})
    overrated, sound = measure_groups(scored, groups).to_dicts()
    own = scored.filter(groups["school"] == "overrated", pl.col("position") > 0)
    assert overrated["auc"] == pytest.approx(roc_auc_score(own["correct"], own["p"]))
    assert (overrated["students"], overrated["answers"]) == (80, 80 * 29)
    for name in ("mean_error", "ece"):
        assert 0.04 < overrated[f"{name}_low"] < 0.1 < overrated[f"{name}_high"]
        assert sound[f"{name}_low"] <= 0 < sound[f"{name}_high"]


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ({"a": 12, "b": 6, "c": 6}, [("a", 12, True), (POOLED, 12, True)]),
        ({"a": 12, None: 10, "c": 3}, [("(blank)", 10, True), ("a", 12, True), (POOLED, 3, False)]),
        ({f"name {number}": 1 for number in range(30)}, []),
        ({"the only one": 30}, []),
    ],
)
def test_small_groups_are_never_named_or_measured_alone(sizes, expected):
    found = measure_groups(*scored_groups(sizes))
    assert found.select("group", "students", pl.col("mean_error").is_not_null()).rows() == expected


def test_of_many_groups_the_largest_are_named():
    found = measure_groups(*scored_groups({f"{size}": size for size in range(10, 35)}))
    assert found["students"].to_list() == [*range(35 - MOST_GROUPS, 35), sum(range(10, 35 - MOST_GROUPS))]


def test_groups_reach_the_card_and_the_review(grouped_run, new_store, kt_here, monkeypatch):
    monkeypatch.setattr("ktflow.registry.comparison.ENOUGH_ANSWERS", 10**6)
    store = new_store(grouped_run)
    store.add(grouped_run, log_options={"ties": "unknown"})  # the same model, as a second version
    review = kt_here("review", "--workspace", store.root)
    with store.connect() as client:
        card, _, on_page = client.get_model_version(store.name, "2").description.partition("## Review")
    groups = read_groups(grouped_run.root / "groups.csv")
    assert groups["group"].to_list() == ["<b>South</b>", "=North", POOLED]
    for text in (card, review, on_page):
        assert "small 1" not in text
        for group, auc in groups.select("group", "auc").rows():
            line = next(line for line in text.splitlines() if f"`school` `{group}`" in line)
            assert float(line.split("|")[4].split()[0]) == pytest.approx(auc, abs=1e-3)
