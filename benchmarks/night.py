"""Times `kt run` with `fused` on a simulated log, and again once the next 1% of answers have come in a new file.

python benchmarks/night.py [--millions 10]
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
import typer
from processes import KT, measure

from ktflow.registry.markdown import table
from ktflow.system.frames import scan_parquet

STUDENTS_A_MILLION = 14_000  # more than are needed, so that many are still at work when the log is cut


def main(millions: float = 10) -> None:
    rows, usages = round(millions * 1e6), []
    with TemporaryDirectory() as folder:
        (logs := Path(folder, "logs")).mkdir()
        measure(
            [KT, "simulate", "--students", str(round(millions * STUDENTS_A_MILLION)), "--out", "all.parquet"],
            logs.parent,
        )
        log = scan_parquet(logs.with_name("all.parquet"))
        ends = log.select(pl.col("time").sort().gather([rows, rows + rows // 100])).collect().to_series()
        for number, part in enumerate((pl.col("time") < ends[0], pl.col("time").is_between(*ends, closed="left"))):
            log.filter(part).sink_csv(logs / f"{number}.csv")
            run = [KT, "run", "--data", logs, "--models", "fused", "--set", "registry.auto_promote=true"]
            usages.append(
                measure(
                    run,
                    logs.parent,
                    lambda line, cpu: print(line, end="") if line.startswith(("Upd", "Prom", "Did")) else None,
                )
            )
    full, night = usages
    figures = [
        [
            name,
            *(f"{getattr(usage, key):.{digits}f}" for usage in usages),
            f"{getattr(full, key) / getattr(night, key):.1f}",
        ]
        for name, key, digits in (("Seconds", "wall", 0), ("CPU seconds", "cpu", 0), ("Peak GB", "gigabytes", 1))
    ]
    print(table([f"{rows:,} answers", "Full run", "1% more", "Ratio"], figures))


if __name__ == "__main__":
    typer.run(main)
