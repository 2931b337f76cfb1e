"""DECKT: dual-encoder contrastive knowledge tracing. docs/models/deckt.md maps the paper to this code."""

from ktflow.kt_models.deckt.model import DECKT

MODEL = DECKT
