"""Puts the report together."""

from pathlib import Path

from ktflow.tasks.report.inputs import ReportInputs


def write_report(inputs: ReportInputs, out: Path) -> None:
    out.write_text(f"<!doctype html><title>ktflow report</title><p>{len(inputs.models)} models", encoding="utf-8")
