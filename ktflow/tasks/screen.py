"""The `screen` stage: MASKT's random-forest screening (Section 3.2), on a bounded sample of training students.

Candidates are groups of features: one for each extra column, and one for each kind of history. Trees are grown on
bootstraps of students, not rows, since a feature that merely recognises a student would else look important.
"""

import json
import logging
from dataclasses import asdict
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.decomposition import PCA
from sklearn.tree import DecisionTreeRegressor

from ktflow.kt_models.base.corpus import Array, Corpus, Screening, Sequences, part_files
from ktflow.system.frames import write_frame

MIN_LEAF = 30
MAX_DEPTH = 10
MIN_STANDARD_ERRORS = 2.0  # how clearly a group must help in order to be kept
KEPT_VARIANCE = 0.995

log = logging.getLogger(__name__)


def screen_features(features: Path, out: Path, top_k: int, trees: int, sample_rows: int) -> None:
    corpus = Corpus.load(features)
    rng = np.random.default_rng(0)
    inputs, correct, student = _sample(features, sample_rows, rng)
    groups: dict[str, list[int]] = {}
    for column, feature in enumerate(corpus.features):
        groups.setdefault(feature.group, []).append(column)

    importance, error = _permutation_importance(inputs, correct, student, list(groups.values()), trees, rng)
    positive, negative = zip(*(_coefficients(corpus, name, inputs, correct) for name in groups), strict=True)
    ranking = (
        pl.DataFrame({"feature": list(groups), "importance": importance, "error": error})
        .with_columns(positive=pl.Series(positive, dtype=pl.Float64), negative=pl.Series(negative, dtype=pl.Float64))
        .sort("importance", descending=True, maintain_order=True)
        .with_row_index("rank", 1)
        .with_columns(helps=(pl.col("importance") > MIN_STANDARD_ERRORS * pl.col("error")) | (pl.col("rank") == 1))
        .with_columns(kept=pl.col("helps") & (pl.col("helps").cum_sum() <= top_k))
        .drop("helps")
    )
    kept = ranking.filter("kept")["feature"].to_list()

    out.mkdir(parents=True)
    write_frame(ranking, out / "ranking.csv")
    screening = _weigh(inputs, kept, sorted(column for name in kept for column in groups[name]))
    (out / "screening.json").write_text(json.dumps(asdict(screening)))
    log.info("Kept %d of %d feature groups: %s", len(kept), len(groups), ", ".join(kept))


def _sample(features: Path, rows: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Features, answers and student numbers of at most `rows` rows, from all over the log."""
    parts = part_files(features, "train")
    inputs, correct, student = [], [], []
    for number, path in enumerate(parts):
        sequences = Sequences.load(path)
        chosen = np.sort(rng.permutation(len(sequences))[: max(rows // len(parts), 1)])
        inputs.append(sequences.features[chosen].astype(np.float32))
        correct.append(sequences.correct[chosen])
        student.append(sequences.student[chosen] * len(parts) + number)
    return np.concatenate(inputs), np.concatenate(correct), np.unique(np.concatenate(student), return_inverse=True)[1]


def _permutation_importance(
    inputs: Array, correct: Array, student: Array, groups: list[list[int]], trees: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Equation 2: the rise in the forest's out-of-bag Brier score when a group is shuffled, and its standard error.

    The paper takes the absolute value. We keep the sign: a group whose shuffling helps is not important.
    """
    students = int(student.max()) + 1
    votes = np.zeros(len(inputs))
    sums = np.zeros((len(groups) + 1, len(inputs)))  # predictions with each group shuffled, then with none
    shuffled = inputs[rng.permutation(len(inputs))]
    for _ in range(trees):
        draws = np.bincount(rng.integers(students, size=students), minlength=students)[student]
        bag, out = draws > 0, draws == 0
        if not out.any():
            continue
        tree = DecisionTreeRegressor(
            max_depth=MAX_DEPTH, min_samples_leaf=MIN_LEAF, max_features="sqrt", random_state=int(rng.integers(2**31))
        ).fit(inputs[bag], correct[bag], sample_weight=draws[bag])
        clean, noise = inputs[out], shuffled[out]
        for index, columns in enumerate([*groups, []]):
            noisy = clean.copy()
            noisy[:, columns] = noise[:, columns]
            sums[index, out] += tree.predict(noisy, check_input=False)
        votes[out] += 1

    errors = (sums / np.maximum(votes, 1) - correct) ** 2
    rise = errors[:-1] - errors[-1]
    importance = rise.mean(axis=1)
    by_student = np.array([np.bincount(student, values) for values in rise - importance[:, None]])
    return importance, np.sqrt((by_student**2).sum(axis=1)) / len(inputs)


def _coefficients(corpus: Corpus, group: str, inputs: Array, correct: Array) -> tuple[float | None, float | None]:
    """How an outcome column's earlier values on right answers (UF+, equation 4) and on wrong ones (UF-, equation 5)
    correlate with the next answer. Other groups have none."""
    columns = {feature.name: column for column, feature in enumerate(corpus.features)}

    def correlation(name: str) -> float | None:
        if name not in columns or not inputs[:, columns[name]].std() or not correct.std():
            return None
        return float(np.corrcoef(inputs[:, columns[name]], correct)[0, 1])

    return correlation(f"{group}:when_right"), correlation(f"{group}:when_wrong")


def _weigh(inputs: Array, groups: list[str], columns: list[int]) -> Screening:
    """Projects the kept features on their principal components, each weighted by the root of its deviation."""
    kept = inputs[:, columns].astype(np.float64)
    if not kept.std(axis=0).any():
        return Screening(groups, columns, kept.mean(axis=0).tolist(), np.eye(len(columns)).tolist())
    pca = PCA(KEPT_VARIANCE, svd_solver="covariance_eigh").fit(kept)
    weights = pca.components_.T / pca.explained_variance_**0.25
    return Screening(groups, columns, pca.mean_.tolist(), weights.tolist())
