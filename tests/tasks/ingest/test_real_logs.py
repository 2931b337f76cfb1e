import csv

import pytest

pytestmark = pytest.mark.slow


def test_every_reference_log_gives_the_expected_counts(read, reference_data):
    with (reference_data / "expected.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert rows
    for row in rows:
        path, mapping = row.pop("path"), row.pop("map")
        account = read(reference_data / path, map=dict([mapping.split("=")] if mapping else [])).account
        assert {name: str(getattr(account, name)) for name in row} == row, path


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("kddcup/algebra_2005_2006_test.txt", "no outcome (blank Correct First Attempt)"),
        ("datashop/ds76_student_step.txt", "KC (Original)"),
        ("datashop/ds76_transactions.txt", "KC (Original)"),
    ],
)
def test_refusals_name_their_cause(refusal, reference_data, path, cause):
    assert cause in refusal(reference_data / "logs" / path)


def test_sequence_files_hold_the_benchmark(read, reference_data):
    columns = ["student", "position", "correct"]
    sequences = read(reference_data / "upstream/assist2009").table.select(columns)
    benchmark = read(reference_data / "benchmarks/assist2009.csv.gz").table.select(columns)
    # The benchmark leaves out students with fewer than three interactions.
    assert sequences.join(benchmark, "student", how="semi", maintain_order="left").equals(benchmark)
