"""Fits a featurizer on training students."""

from dataclasses import replace

import numpy as np
import polars as pl

from ktflow.interactions.table import Roles
from ktflow.kt_models.base.corpus import Feature
from ktflow.kt_models.base.sequences import Array
from ktflow.kt_models.features.columns import fit_columns
from ktflow.kt_models.features.difficulty import UNSCALED_GROUPS, Named
from ktflow.kt_models.features.featurizer import Featurizer, Scaling
from ktflow.kt_models.features.rows import encode_rows
from ktflow.kt_models.features.statistics import fit_statistics
from ktflow.kt_models.features.vocabulary import Vocabulary

# Training students fall into groups 1 to 10. View g of the statistics is fitted without group g, and feeds its rows.
GROUPS = 10
SCALING_ROWS = 300_000
MIN_SCALE = 0.05  # keeps a feature that hardly varies from exploding


def fit_featurizer(
    sample: pl.DataFrame, group: Array, vocabulary: Vocabulary, roles: Roles, prior_answers: float, max_columns: int
) -> tuple[Featurizer, list[Feature], list[Feature]]:
    """The featurizer, and what its features and outcomes are. `group` is that of each row's student."""
    columns = fit_columns(sample, roles, max_columns)
    rows = encode_rows(sample, vocabulary, columns)
    views = [fit_statistics(rows.take(group != view), vocabulary, columns, prior_answers) for view in range(GROUPS + 1)]
    featurizer = Featurizer(
        vocabulary=vocabulary,
        columns=columns,
        time_marks=None if np.isnan(rows.seconds).all() else roles.time_marks,
        prior_answers=prior_answers,
        statistics={name: np.stack([view[name] for view in views]) for name in views[0]},
    )

    chosen = rows.student % -(-len(rows) // SCALING_ROWS) == 0
    features, outcomes = featurizer.raw_features(rows.take(chosen), group[chosen])
    feature_scaling, outcome_scaling = _fit_scaling(features), _fit_scaling(outcomes)
    return (
        replace(featurizer, feature_scaling=feature_scaling, outcome_scaling=outcome_scaling),
        [feature for feature, _ in features if feature.name in feature_scaling],
        [outcome for outcome, _ in outcomes if outcome.name in outcome_scaling],
    )


def _fit_scaling(named: Named) -> Scaling:
    scaling: Scaling = {}
    for feature, values in named:
        present = values[~np.isnan(values)].astype(np.float64)
        marks_presence = feature.needs and len(present) and (present == 1).all()
        if feature.group in UNSCALED_GROUPS or feature.name.endswith(":typical") or marks_presence:
            scaling[feature.name] = (0.0, 1.0)
        elif len(present) and present.std() > 0:
            scaling[feature.name] = (float(present.mean()), max(float(present.std()), MIN_SCALE))
    return scaling
