"""Runs one step of pyKT in the current folder. peer.py calls it, with the Python of pyKT's own environment.

python pykt_steps.py prepare | train MODEL | score MODEL
"""

import json
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from pykt.datasets import data_loader
from pykt.datasets.init_dataset import init_dataset4train
from pykt.models import evaluate_question, init_model, load_model, train_model
from pykt.preprocess.assist2009_preprocess import read_data_from_csv
from pykt.utils import set_seed
from torch.utils.data import DataLoader

# Its defaults for ASSISTments 2009: batch size, learning rate, and the network's settings.
DEFAULTS: dict[str, tuple[int, float, dict[str, Any]]] = {
    "dkt": (256, 1e-3, {"emb_size": 200, "dropout": 0.1}),
    "akt": (64, 1e-4, {"d_model": 256, "d_ff": 512, "num_attn_heads": 8, "n_blocks": 4, "dropout": 0.2}),
}
MOST_EPOCHS, SCORING_BATCH, SEED = 200, 256, 42
CONFIG = Path("data_config.json")

# The release asks for CUDA tensors even where there is no GPU.
data_loader.FloatTensor, data_loader.LongTensor = torch.FloatTensor, torch.LongTensor


def prepare() -> None:
    """Its own preprocessing of log.csv, but with the folds of folds.json in place of random ones."""
    splitting = import_module("pykt.preprocess.split_datasets")
    fold_of = json.loads(Path("folds.json").read_text())

    def by_our_folds(students: pd.DataFrame, _: float) -> tuple[pd.DataFrame, pd.DataFrame]:
        index = json.loads(Path("keyid2idx.json").read_text())["uid"]
        folds = {str(number): fold_of[student] for student, number in index.items()}
        students = students.assign(fold=students["uid"].astype(str).map(folds))
        return students[students["fold"] >= 0], students[students["fold"] < 0].copy()

    splitting.train_test_split = by_our_folds
    splitting.KFold_split = lambda students, _: students.sample(frac=1, random_state=SEED)
    CONFIG.write_text("")
    read_data_from_csv("log.csv", "data.txt")
    splitting.main(".", "data.txt", "log", str(CONFIG))


def train(name: str) -> None:
    batch_size, learning_rate, network = DEFAULTS[name]
    set_seed(SEED)
    config = json.loads(CONFIG.read_text())
    training, validation, *_ = init_dataset4train("log", name, config, 0, batch_size)
    model = init_model(name, network, config["log"], "qid")
    Path(name).mkdir(exist_ok=True)
    print("Training starts", flush=True)
    optimizer = torch.optim.Adam(model.parameters(), learning_rate)
    train_model(model, training, validation, MOST_EPOCHS, optimizer, name, save_model=True)


def score(name: str) -> None:
    """The one figure that pyKT reports: by question, each from the last 200 answers, averaged over its concepts."""
    config = json.loads(CONFIG.read_text())["log"]
    rows = data_loader.KTDataset(config["test_question_window_file"], config["input_type"], {-1}, True)
    model = load_model(name, DEFAULTS[name][2], config, "qid", name)
    areas, _ = evaluate_question(model, DataLoader(rows, SCORING_BATCH), name, ["late_fusion"], f"{name}/test.txt")
    Path(name, "auc.json").write_text(json.dumps(float(areas["late_mean"])))


if __name__ == "__main__":
    {"prepare": prepare, "train": train, "score": score}[sys.argv[1]](*sys.argv[2:])
