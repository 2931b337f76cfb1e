"""The `register` stage: a finished run becomes MLflow runs and model versions.

Each step can be repeated, so the next call completes one that was killed.
"""

import json
from pathlib import Path
from typing import Any

import polars as pl
from ruamel.yaml import YAML

from ktflow.errors import UserError
from ktflow.interactions.account import Account
from ktflow.kt_models import model_names, registered_models
from ktflow.kt_models.evaluation import TrainedModel, best_first, trained_models
from ktflow.registry.groups import groups_table, read_groups
from ktflow.registry.moves import move_champion, read_moves
from ktflow.registry.outlook import Outlook
from ktflow.registry.publishing import publish
from ktflow.registry.seen import remember_seen_students
from ktflow.registry.store import Store
from ktflow.registry.version import CHALLENGER, CHAMPION, HELD_OUT, SERVED, Version
from ktflow.system.frames import scan_parquet
from ktflow.system.hashes import code_hash, file_hash, value_hash
from ktflow.tasks.register.summary import describe_aliases, describe_results

LAST_RUN = "last_run"  # a tag of the registered model: the run that the aliases were last set for
CARD_GROUPS = 5  # MLflow has little room for a page
FILES_STAY = (
    "Their files stay on this machine: {store} holds only their path. To load them elsewhere, mount them at the same "
    "path, or register to an `mlflow server` that serves artifacts."
)


def register(
    home: Path,
    experiment: bool,
    data: dict[str, Any],
    name: str,
    auto_promote: bool,
    table: Path,
    split: Path,
    account: Path,
    accepted: Path,
    forecast: Path,
    decision: Path,
    all_metrics: Path,
    report: Path,
    questions: Path,
    concepts: Path,
    groups: Path,
    backtest: Path,
    backtest_chart: Path,
    params_file: Path,
    lock_file: Path,
    folders: dict[str, Path],
    metrics: dict[str, Path],
    plots: dict[str, Path],
    updated: dict[str, Path],
) -> None:
    """Into the store of `home`. A DVC `experiment` moves no alias."""
    outlook = Outlook.read(forecast, decision, accepted)
    print(describe_results(all_metrics, accepted, outlook), flush=True)
    store, models = Store(home, name), trained_models(folders, metrics, plots)
    read = Account.from_json(account.read_text(encoding="utf-8"))  # not stored: its examples quote rows of the log
    facts = {
        "data_hash": _recorded_hash(lock_file, table),
        "log_options": {key: value for key, value in data.items() if key != "path"},
        "simulated": outlook.accepted["simulated"],
        "experiment": experiment,
        "interactions": read.interactions,
        "students": read.students,
    }
    versions, added = {}, []
    with store.locked():
        for model in models:
            # A pipeline of an earlier release has no `update` stage.
            served, copy = (updated[model.name] / part for part in (SERVED, HELD_OUT))
            served, copies = (served, [copy]) if served.exists() else (model.folder, [])
            fingerprint = value_hash(model.name, _folder_hash(served), facts["data_hash"], facts["log_options"])
            if not (found := store.newest(1, fingerprint=fingerprint)):
                today = model.measured["test"]["auc"]
                own = {
                    "fingerprint": fingerprint,
                    "code_hash": code_hash("ktflow.tasks.train", registered_models()[model.name].module),
                    "seen_students": remember_seen_students(store, split),
                    "next_period_auc": outlook.expected_auc(today),
                    HELD_OUT: bool(copies),
                    **_descent(store, model, outlook.decision, table),
                }
                notes = outlook.sentences(today) + [f"Its parent is version {own.get('parent')}."] * ("parent" in own)
                notes.append(groups_table({model.name: read_groups(groups).filter(model=model.name)}, CARD_GROUPS))
                records, params = [params_file, lock_file, *copies], _params(params_file, model)
                reports = [report, questions, concepts] + [backtest_chart] * _is_of(backtest, model.name, data)
                found = [publish(store, model, served, facts | own, params, records, notes, reports)]
                added.append(f"{model.name} as version {found[0].number}")
            versions[model.name] = found[0]
        print(f"Registered {', '.join(added)}." if added else "Nothing new to register.")
        if added and not store.database and any(version.host_folder for version in versions.values()):
            print(FILES_STAY.format(store=store))
        run = value_hash(*(versions[name].tags["fingerprint"] for name in sorted(versions)))
        if not experiment and (added or store.tags().get(LAST_RUN) != run or CHAMPION not in store.aliases()):
            best = versions[best_first(models)[0].name]
            with store.connect() as client:
                client.set_registered_model_alias(store.name, CHALLENGER, str(best.number))
                _consider_as_champion(store, best, table, auto_promote)
                client.set_registered_model_tag(store.name, LAST_RUN, run)
        print(describe_aliases(store.aliased(CHALLENGER), store.aliased(CHAMPION)))


def _is_of(backtest: Path, model: str, data: dict[str, Any]) -> bool:
    """Whether the last backtest replayed that model on that log, with the workspace's own parameters."""
    replayed = json.loads(backtest.read_bytes()) if backtest.exists() else {}
    same = (replayed.get("model"), replayed.get("log", "")) == (model, data.get("path"))
    return same and not replayed.get("settings")


def _folder_hash(folder: Path) -> dict[str, str]:
    """The same model from the same table is one version, however often it is trained."""
    return {path.name: file_hash(path) for path in folder.iterdir()}


def _descent(store: Store, model: TrainedModel, decision: dict[str, Any], table: Path) -> dict[str, Any]:
    """An updated version's parent is the one that was registered from the same full training."""
    tags = {"trained": "afresh", "full_training": value_hash(_folder_hash(model.folder), decision.get("table"))}
    if decision.get("updated"):
        parents = store.newest(1, **tags)
        tags |= {"trained": "updated", "parent_data_hash": decision["table"]}
        tags |= {"parent": str(parents[0].number)} if parents else {}
    if newest := scan_parquet(table).select(pl.max("^time$")).collect(engine="streaming").drop_nulls().rows():
        tags["learnt_until"] = newest[0][0].isoformat()
    return tags


def _recorded_hash(lock_file: Path, table: Path) -> str:
    """The MD5 under which DVC's cache holds the table."""
    outs = YAML(typ="safe").load(lock_file)["stages"]["ingest"]["outs"]
    return next(out["md5"] for out in outs if Path(out["path"]).name == table.name)


def _params(params_file: Path, model: TrainedModel) -> dict[str, Any]:
    unrelated = {"models", "registry", *model_names()} - {model.name}
    return {key: value for key, value in YAML(typ="safe").load(params_file).items() if key not in unrelated}


def _consider_as_champion(store: Store, best: Version, table: Path, auto_promote: bool) -> None:
    champion = store.aliased(CHAMPION)
    if champion is None:
        move_champion(store, best.number, "promote", "There was no champion.")
    elif champion.number == best.number:
        return
    elif any(move.action == "rollback" and move.old == best.number for move in read_moves(store)):
        print(f"Version {best.number} was rolled back before, so only `kt promote` can make it champion again.")
    elif champion.simulated and not best.simulated:
        move_champion(store, best.number, "promote", "The champion was trained on simulated data.")
    elif auto_promote:
        from ktflow.registry.review import promote  # noqa: PLC0415 (an idle `dvc repro` is spared torch)

        try:
            print(promote(store, table, best, reason="Automatic."))
        except UserError as refusal:
            print(refusal)
