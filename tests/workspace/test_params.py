import re
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ktflow.errors import UserError
from ktflow.kt_models.base.config import TrainingConfig
from ktflow.tasks.ingest.options import LogOptions
from ktflow.workspace.params import SharedParams, plain
from ktflow.workspace.params_file import Changes, changed_params, parse_params
from ktflow.workspace.plan import plan_run

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture
def root(tmp_path):
    (tmp_path / "params.yaml").write_text("models: [dkt]\n")
    return tmp_path


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("sead=1", "no parameter sead. Did you mean seed?"),
        ("screen.topk=3", "no parameter screen.topk. Did you mean screen.top_k?"),
        ("top_k=3", "Did you mean screen.top_k?"),
        ("dkt.train.epoch=3", "Did you mean dkt.train.epochs?"),
        ("dkt.epochs=3", "Did you mean dkt.train.epochs?"),
        ("dtk.train.epochs=3", "no parameter dtk."),
        ("split.zzz=1", "Choose from: fold."),
        ("dkt.train.epochs=many", 'dkt.train.epochs is "many", but it should be a valid integer'),
        ("dkt.train.epochs=true", "dkt.train.epochs is true"),
        ("dkt.train.epochs=1.5", "dkt.train.epochs is 1.5"),
        ("dkt.train.learning_rate=.nan", "dkt.train.learning_rate is nan"),
        ("akt.train.epochs=-1", "akt.train.epochs is -1, but must be at least 0"),
        ("maskt.network.width=18", "maskt.network.width is 18, but must be a multiple of heads (4)"),
        ("split.fold=5", "split.fold is 5, but must be between 0 and 4"),
        ("device=tpu", "device is \"tpu\", but it should be 'auto', 'cpu' or 'cuda'"),
        ("data.format=nope", "data.format"),
        ("data.path=''", "data.path is empty"),
        ("data.path=.", "Give it a folder of its own"),
        ("screen=3", "screen is 3, but must be a section"),
        ("models.x=1", "no key can be set within it"),
        ("gru.network.width=8", "name its file in KT_MODELS"),
        ("models=dtk", "no model named 'dtk'"),
        ("models=dkt,dkt", "each once"),
        ("models=", "one or more"),
        ("seed", "takes KEY=VALUE"),
        ("seed=[1", "not valid YAML"),
    ],
)
def test_a_wrong_parameter_is_refused_by_name(root, setting, message):
    with pytest.raises(UserError, match=re.escape(message)):
        plan_run(root, changed_params(root, Changes(settings=[setting])))


@pytest.mark.parametrize("text", [b"seed: [", b"- 1", b"seed: 1\nseed: 2", b"seed: \xff", b"seed: 2024-13-45"])
def test_a_broken_file_is_named(text):
    with pytest.raises(UserError, match=r"params\.yaml"):
        parse_params(text)


def test_a_left_out_key_is_the_same_as_its_default(root):
    (root / "params.yaml").unlink()
    spelt_out = changed_params(root, Changes(models="dkt"))
    assert b"learning_rate" in spelt_out
    bare = b"\xef\xbb\xbfmodels: [dkt]\r\nscreen:\r\n"
    assert plan_run(root, bare)["fingerprint"] == plan_run(root, spelt_out)["fingerprint"]


def test_numbers_may_be_spelt_in_any_way(root):
    plans = [plan_run(root, b"models: [dkt]\nfeatures: {prior_answers: %s}" % n) for n in (b"2", b"2.0", b"2e0")]
    plans = [plan | {"source": None} for plan in plans]
    assert plans[0] == plans[1] == plans[2]


def test_comments_survive_changes(root):
    (root / "params.yaml").write_text(
        "# ours\nmodels: [dkt]  # cheap\n# about the seed\nseed: 1  # lucky\ndata:\n  path: a  # x\n"
    )
    text = changed_params(root, Changes(data=root / "b", models="dkt", settings=["seed=2"]))
    assert re.findall(r"# .*", text.decode()) == ["# ours", "# cheap", "# about the seed", "# lucky", "# x"]
    assert parse_params(text)["seed"] == 2


def test_only_a_new_log_clears_what_was_said_of_the_old(root, capsys):
    options = LogOptions(format="generic", map={"student": "who"}, pass_mark=0.0)
    (root / "params.yaml").write_bytes(changed_params(root, Changes(root / "old.csv", options)))
    same = parse_params(changed_params(root, Changes(root / "old.csv", LogOptions(map={"time": "at"}))))["data"]
    assert (same["format"], same["map"], same["pass_mark"]) == ("generic", {"student": "who", "time": "at"}, 0)
    new = parse_params(changed_params(root, Changes(root.parent / "new.csv")))["data"]
    assert new == {**plain(LogOptions()), "path": str(root.parent / "new.csv")}
    (notice,) = capsys.readouterr().out.splitlines()
    assert 'cleared: data.format ("generic"), data.map ({"student": "who"}), data.pass_mark (0.0).' in notice


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.sampled_from(["null", "007", "yes", "1e3", "${x}", "a: b", "# c", "~"]) | st.text(min_size=1))
def test_a_column_name_stays_text(tmp_path_factory, column):
    root = tmp_path_factory.getbasetemp() / "no workspace"
    text = changed_params(root, Changes(log=LogOptions(map={"student": column}), models="dkt"))
    assert parse_params(text)["data"]["map"] == {"student": column}


def test_the_checkouts_parameters_are_the_defaults(tmp_path):
    staged = subprocess.run(["git", "show", ":params.yaml"], cwd=CHECKOUT, capture_output=True)
    if staged.returncode:
        pytest.skip("not a git checkout")
    fresh = changed_params(tmp_path, Changes())
    assert staged.stdout == fresh, "After changing a default: rm params.yaml && kt init && git add params.yaml"


def test_every_parameter_is_documented():
    page = (CHECKOUT / "docs/parameters.md").read_text()
    names = [
        name
        for key, value in plain(SharedParams()).items()
        for name in ([f"{key}.{inner}" for inner in value] if isinstance(value, dict) else [key])
    ]
    names += plain(TrainingConfig())
    assert [name for name in names if f"`{name}`" not in page] == []
