"""The script that MLflow stores with each version and runs to load it. Stored copies rely on the import below."""

from mlflow.models import set_model

from ktflow.registry.pyfunc import TracerModel

set_model(TracerModel())
