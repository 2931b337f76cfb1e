"""The default model. docs/models/fused.md says what is in it, and what was tried and left out."""

from ktflow.kt_models.fused.model import Fused

MODEL = Fused
