from pathlib import Path

import pytest

from ktflow.datasets.benchmarks import BENCHMARKS
from ktflow.errors import UserError
from ktflow.experiments.file import Narrowing
from ktflow.experiments.grid import checked_grid, in_running_order, make_rows
from ktflow.experiments.parameters import complete
from ktflow.experiments.trial import Trial
from ktflow.experiments.tuning import Space
from ktflow.kt_models import model_names
from ktflow.workspace.plan import plan_run

CHECKOUT = Path(__file__).parents[2]
SHIPPED = sorted((CHECKOUT / "experiments").glob("*.yaml"))
START = "data: {school: {path: log.csv}}\nmodels: [dkt]\n"


def shipped(name, **narrowing):
    return checked_grid(CHECKOUT / "experiments" / f"{name}.yaml", Narrowing(**narrowing))


def order(grid, root):
    rows = make_rows(grid, {name: Trial(root, complete("dkt"), name) for name in grid.experiment.data})
    return in_running_order(rows, grid.experiment)


@pytest.mark.parametrize("name", [file.stem for file in SHIPPED])
def test_a_shipped_file_is_valid_and_each_of_its_variants_changes_something(name):
    grid = shipped(name)
    assert all(data in BENCHMARKS or given.simulate for data, given in grid.experiment.data.items())
    assert len({repr(params) for params in grid.params.values()}) == len(grid.params)
    if grid.experiment.tune:
        assert Space.of(grid.experiment).distributions


def test_the_comparison_has_every_model_and_each_sweep_of_deckt_has_the_default():
    assert sorted(shipped("comparison").experiment.models) == model_names()
    sweeps = shipped("deckt_sensitivity").sweeps
    assert [[variant for _, variant in points].count("default") for points in sweeps.values()] == [1] * 4


@pytest.mark.parametrize("example", (CHECKOUT / "docs/experiments.md").read_text().split("```yaml\n")[1:], ids=len)
def test_the_manuals_examples_are_valid(example, tmp_path):
    (file := tmp_path / "example.yaml").write_text(example.partition("```")[0])
    grid = checked_grid(file, Narrowing())
    assert Space.of(grid.experiment).distributions if grid.experiment.tune else len(grid.params) > 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must hold `key: value` lines"),
        ("models: [dkt", "is not valid YAML"),
        (START + "models: [fused]", "is not valid YAML"),
        ("data: &loop [*loop]", "is not valid YAML"),
        (START + "seed: [1]", "Did you mean seeds?"),
        ("models: [dkt]", "name at least one data set"),
        ("data: [assist2009]\nmodels: []", "name at least one model"),
        ("data: [assist2009]\nmodels: dkt", "must be a list of names"),
        ("data: [assist2009]\nmodels: [dkkt]", "Did you mean dkt?"),
        ("data: [assist2009]\nmodels: [dkt]", "has no assist2009.csv.gz"),
        ("data: {a: {path: log.csv}, b: {path: gone.csv}}\nmodels: [dkt]", "gone.csv does not exist"),
        ("data: {a: {path: .}}\nmodels: [dkt]", "among the files of the log"),
        ("data: {a: {paht: log.csv}}\nmodels: [dkt]", "Did you mean data.a.path?"),
        ("data: {a: {simulate: {students: 0}}}\nmodels: [dkt]", "students is 0"),
        ("data: [assist2009]\nmodels: {dkt: {folds: [5]}}", "fold is 5"),
        (START + "seeds: []", "seeds must hold one or more"),
        (START + "seeds: [1, 1]", "each once"),
        (START + "seeds: [-1]", "seed is -1"),
        (START + "set: {seed: 1}", "Use its own key `seeds`"),
        (START + "variants: {wide: {dkt.network.widht: 3}}", "variant 'wide'.*Did you mean dkt.network.width?"),
        (START + "variants: {wide: {dtk.network.width: 3}}", "There is no model named 'dtk'"),
        (START + "variants: {wide: {fused.network.width: 3}}", "not in `models`"),
        (START + "variants: {wide: 3}", "must hold `key: value` lines"),
        (START + "sweeps: {w: {keys: [dkt.network.width], values: []}}", "values must hold one or more"),
        (START + "sweeps: {w: {keys: [dkt.network.width], values: [8, 0]}}", "sweep 'w'.*width is 0"),
        (START + "against: fused", "no model or variant here"),
        (START + "metrics: [acuracy]", "Did you mean accuracy?"),
        pytest.param(START + f"folds: [0, 1, 2, 3, 4]\nseeds: {list(range(2001))}", "10,005 trials", id="huge"),
        (START + "tune: {}", "space must hold one or more"),
        (START + "seeds: [1, 2]\ntune: {space: {dkt.network.width: [8]}}", "one fold and one seed"),
        (START + "tune: {space: {dkt.network.width: 8}}", "Give a list of choices"),
        (START + "tune: {space: {fused.network.width: [8]}}", "not a parameter of dkt"),
        (START + "tune: {space: {dkt.network.width: {low: 9, high: 8}}}", "a greater `high`"),
        (START + "tune: {space: {dkt.network.dropout: {low: 0, high: 2}}}", "dropout is 2.0"),
    ],
)
def test_a_mistake_is_named_before_any_work(lab, text, message):
    lab.file.write_text(text)
    with pytest.raises(UserError, match=message):
        lab.run()
    assert not lab.trials.exists()


@pytest.mark.parametrize(
    ("narrowing", "message"),
    [
        ({"seeds": "1,x"}, "valid integer"),
        ({"models": ","}, "at least one model"),
        ({"variants": ["wide"]}, "no variant or sweep named"),
        ({"settings": ["dkt.train.epochs"]}, "KEY=VALUE"),
        ({"against": "fused"}, "no model or variant here"),
    ],
)
def test_a_mistake_on_the_command_line_is_named(lab, narrowing, message):
    with pytest.raises(UserError, match=message):
        lab.run(**narrowing)


def test_a_parameter_is_refused_in_the_words_of_kt_run(lab):
    with pytest.raises(UserError) as in_params:
        plan_run(lab.root, b"dkt: {train: {epochs: many}}")
    with pytest.raises(UserError) as in_experiment:
        lab.write(set={"dkt.train.epochs": "many"}).run()
    assert str(in_experiment.value) == str(in_params.value)


def test_a_variant_applies_to_the_models_that_it_names_or_else_to_all(lab):
    variants = {"wide": {"dkt": {"network": {"width": 9}}}, "strict": {"graph.min_share": 0.5}}
    grid = checked_grid(lab.write(models=["dkt", "fused"], variants=variants).file, Narrowing())
    assert {pair for pair in grid.params if pair[1] != "default"} == {
        ("dkt", "wide"),
        ("dkt", "strict"),
        ("fused", "strict"),
    }
    wide = grid.params["dkt", "wide"]["dkt"]
    assert (wide["network"]["width"], wide["train"]["epochs"]) == (9, 1)


def test_first_seeds_run_first_and_then_first_folds(lab):
    lab.write(models={"dkt": {"folds": [3, 0]}, "fused": {"seeds": [5, 6, 7]}}, seeds=[9, 8])
    trials = [trial for _, trial in order(checked_grid(lab.file, Narrowing()), lab.root)]
    assert [(trial.model, trial.params["split"]["fold"], trial.params["seed"]) for trial in trials] == [
        *[("dkt", 3, 9), ("fused", 0, 5), ("dkt", 0, 9)],
        *[("dkt", 3, 8), ("fused", 0, 6), ("dkt", 0, 8)],
        ("fused", 0, 7),
    ]


def test_the_command_line_narrows_and_changes_the_grid(tmp_path):
    grid = shipped(
        "comparison", datasets="assist2015", models="dkt", folds="1", seeds="3,4", settings=["dkt.train.epochs=2"]
    )
    assert [(row.label(trial), trial.params["dkt"]["train"]["epochs"]) for row, trial in order(grid, tmp_path)] == [
        ("assist2015: dkt, fold 1, seed 3", 2),
        ("assist2015: dkt, fold 1, seed 4", 2),
    ]
    assert [name for _, name in shipped("deckt_sensitivity", variants=["m"]).params] == [
        "default",
        "m = 0.7",
        "m = 0.9",
    ]
