import numpy as np
import pytest

from ktflow.nn.batch import shuffled_windows, whole_histories
from ktflow.nn.config import Schedule


@pytest.mark.parametrize("window", [2, 16, 1000])
def test_an_epoch_has_every_row_once_and_no_window_spans_two_students(training_rows, window):
    batches = list(shuffled_windows(training_rows, 256, window, np.random.default_rng(window)))
    assert sorted(np.concatenate([batch.row[batch.mask] for batch in batches])) == list(range(len(training_rows)))
    for batch in batches:
        students = training_rows.student[batch.row.numpy()]
        assert (students == students[:, :1]).all()
        assert batch.mask.shape[1] <= window
        assert batch.visible[batch.mask].equal(batch.mask.nonzero()[:, 1])


def test_histories_of_similar_length_go_together(training_rows):
    assert sum(batch.mask.numel() for batch in whole_histories(training_rows, 256)) < 1.15 * len(training_rows)


def test_batches_and_weight_decay_follow_the_size_of_the_log():
    schedule = Schedule(weight_decay=0.1)
    assert [schedule.batch_rows(rows) for rows in (900, 32_000, 180_000, 500_000, 10**8)] == [
        256,
        1000,
        2048,
        5000,
        16384,
    ]
    assert Schedule(batch_size=64).batch_rows(180_000) == 64
    assert [schedule.decay_a_step(rows) for rows in (900, 500_000, 16_384_000)] == pytest.approx([0.1, 0.1, 0.01])
