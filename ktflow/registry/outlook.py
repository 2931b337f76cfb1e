"""Sentences on how a model was made and what to expect of it, for the run's output, its report and the model card."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Outlook:
    """What three stages wrote. Each is empty if the pipeline lacks that stage."""

    forecast: dict[str, Any]
    decision: dict[str, Any]
    accepted: dict[str, Any]

    @classmethod
    def read(cls, *files: Path) -> "Outlook":
        return cls(*(json.loads(path.read_bytes()) if path.exists() else {} for path in files))

    def expected_auc(self, today: float | None) -> float | None:
        """Of a model whose AUC on test students is `today`."""
        then, later = ((self.forecast.get(key) or {}).get("auc") for key in ("then", "later"))
        return min(today + later - then, 1.0) if today and then and later else None

    def sentences(self, today: float | None) -> list[str]:
        lines = (self._next_period(today), describe_last_model(self.accepted.get("last_model")), self._made())
        return list(filter(None, lines))

    def _next_period(self, today: float | None) -> str:
        if not self.forecast:
            return ""
        if (expected := self.expected_auc(today)) is None:
            return "The log has too few answers to say what to expect next period."
        then, later = self.forecast["then"], self.forecast["later"]
        return (
            f"Next period, expect an AUC of about {expected:.3f}, against {today:.3f} on test students today. That "
            f"rests on a replay with a short training of {self.forecast['model']}, which scored {then['auc']:.3f} on "
            f"test students before {self.forecast['start'][:10]}. On the {later['n']:,} answers since, updated before "
            f"each of {self.forecast['periods']} periods, it scored {later['auc']:.3f} (95% interval "
            f"{later['auc_low']:.3f} to {later['auc_high']:.3f}), with a calibration error of {later['ece']:.3f}. "
            "Periods differ: `kt backtest` shows more of them."
        )

    def _made(self) -> str:
        if not self.decision:
            return ""
        return (
            f"{describe_decision(self.decision)} The validation and test figures are those of the last full training. "
            "The served model has gone on to learn from all students."
        )


def describe_decision(decision: Mapping[str, Any]) -> str:
    return f"{'Updated, not trained afresh' if decision['updated'] else 'Trained afresh'}: {decision['why']}."


def describe_last_model(scored: Mapping[str, Any] | None) -> str:
    if not scored or scored["auc"] is None:
        return ""
    return (
        f"The previous run's {scored['model']} scored an AUC of {scored['auc']:.3f} on {scored['n']:,} answers that "
        f"came after it, with a calibration error of {scored['ece']:.3f}."
    )
