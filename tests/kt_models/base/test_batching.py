import numpy as np
import pytest

from ktflow.kt_models.base.batching import shuffled_windows, whole_histories
from ktflow.kt_models.base.config import TrainingConfig


@pytest.mark.parametrize("window", [2, 16, 1000])
def test_an_epoch_has_every_row_once_and_no_window_spans_two_students(training_rows, window):
    batches = [plan.gather() for plan in shuffled_windows(training_rows, 256, window, np.random.default_rng(window))]
    assert sorted(np.concatenate([batch.row[batch.mask] for batch in batches])) == list(range(len(training_rows)))
    for batch in batches:
        students = training_rows.student[batch.row.numpy()]
        assert (students == students[:, :1]).all()
        assert batch.mask.shape[1] <= window
        assert batch.visible[batch.mask].equal(batch.mask.nonzero()[:, 1])


def test_histories_of_similar_length_go_together(training_rows):
    assert sum(plan.gather().mask.numel() for plan in whole_histories(training_rows, 256)) < 1.15 * len(training_rows)


@pytest.mark.parametrize(
    ("interactions", "expected"),
    [
        (900, (256, 1, 1)),
        (32_000, (1000, 1, 1)),
        (180_000, (2048, 1, 1)),
        (10**6, (5000, 0.5**0.5, 0.5**0.5)),
        (163_840_000, (16384, 0.1, 0.1)),
    ],
)
def test_the_schedule_follows_the_size_of_the_log(interactions, expected):
    suited = TrainingConfig(learning_rate=1, weight_decay=1).suited_to(interactions)
    assert (suited.batch_size, suited.learning_rate, suited.weight_decay) == pytest.approx(expected)
    assert TrainingConfig(batch_size=64).suited_to(interactions).batch_size == 64
