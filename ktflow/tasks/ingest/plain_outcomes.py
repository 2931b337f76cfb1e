"""Tells a generic log's rights and wrongs from the scores that a pass mark is for."""

from pathlib import Path

from ktflow.tasks.ingest import cells
from ktflow.tasks.ingest.binding import called, columns_of
from ktflow.tasks.ingest.formats.generic import CORRECT
from ktflow.tasks.ingest.layout import matching
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.reading.reader import Reader
from ktflow.tasks.ingest.recognition import header_score
from ktflow.tasks.ingest.sources import check_source, question_table


def has_plain_outcomes(source: Path, options: LogOptions) -> bool:
    """Whether the outcomes are in a column named like `correct`, which holds no number but 0 and 1."""
    check_source(source)
    reader = Reader(header_score(options.map.values()), options.encoding)
    for chunk in reader.read(source, leave_out=question_table(source, options)):
        columns = columns_of(chunk.header)
        mapped = called(columns, options.map["correct"]) if "correct" in options.map else []
        plain = matching(mapped or columns, *CORRECT.split("|"))
        if not plain:
            return False
        numbers = cells.numbers(cells.clean(chunk.cells, plain[0].slot), chunk.header.decimal_comma)
        if not numbers.drop_nulls().is_in([0.0, 1.0]).all():
            return False
    return True
