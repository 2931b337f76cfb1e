"""Loads what a process of the service needs: the model and, if it is switched on, the store."""

from pathlib import Path

import torch
from fastapi import FastAPI

from ktflow.errors import UserError
from ktflow.interactions.forgotten import Forgotten
from ktflow.interactions.store import AnswerStore
from ktflow.registry.store import open_store
from ktflow.service.app import create_app
from ktflow.service.champion import Champion
from ktflow.workspace import paths
from ktflow.workspace.params_file import store_address


def start_app(workspace: Path, model: str, with_store: bool, token: str, capacity: int) -> tuple[FastAPI, Champion]:
    torch.set_num_threads(1)  # a request is too small to gain from more
    champion = Champion(open_store(workspace), model)
    return create_app(champion, token, open_answer_store(workspace) if with_store else None, capacity), champion


def open_answer_store(workspace: Path) -> AnswerStore:
    """A new one starts from the workspace's table."""
    store, forgotten = AnswerStore(store_address(workspace), workspace), Forgotten.read(workspace)
    if not store.exists():
        if not (workspace / paths.TABLE).exists():
            raise UserError(
                f"There is no store at {store.url} yet, and no {paths.TABLE} here to start it from. "
                "Fetch that with `dvc pull`, or run `kt serve --store` once where the models are trained."
            )
        print(f"Filling the store at {store.url} from {paths.TABLE}.", flush=True)
        store.create(workspace / paths.TABLE, forgotten)
    if forgotten.entries - store.forgotten().entries:
        store.forget(forgotten)
    return store
