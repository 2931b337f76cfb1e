"""MASKT: screened features, noise restoration and multi-layer attention. docs/models/maskt.md maps the paper to it."""

from ktflow.kt_models.maskt.model import MASKT

MODEL = MASKT
