"""Where things are in a workspace. dvc.yaml declares the same paths to DVC."""

from pathlib import Path


class Layout:
    def __init__(self, root: Path, relative: bool = False) -> None:
        """With `relative`, every path but `root` holds only while that is the current folder."""
        self.root = root.resolve()
        root = Path() if relative else self.root
        self.params = root / "params.yaml"
        self.pipeline = root / "dvc.yaml"
        self.lock = root / "dvc.lock"
        self.local = root / ".dvc" / "tmp"  # what holds for this machine only

        self.work = work = root / "work"
        self.plan = work / "plan.json"
        self.table = work / "interactions.parquet"
        self.account = work / "account.json"
        self.accepted = work / "accepted.json"
        self.split = work / "split.parquet"
        self.features = work / "features"
        self.screen = work / "screen"
        self.graph = work / "graph"
        self.all_checkpoints = work / ".checkpoints"
        self.drafts = work / ".drafts"  # outputs of the running stage

        self.reports = root / "reports"
        self.all_metrics = self.reports / "metrics.json"
        self.report = self.reports / "report.html"

    def pretrained(self, model: str) -> Path:
        return self.work / "pretrained" / model

    def model(self, model: str) -> Path:
        return self.work / "models" / model

    def checkpoints(self, model: str) -> Path:
        return self.all_checkpoints / model

    def predictions(self, model: str) -> Path:
        return self.reports / "predictions" / f"{model}.parquet"

    def metrics(self, model: str) -> Path:
        return self.reports / "metrics" / f"{model}.json"

    def plots(self, model: str) -> Path:
        return self.reports / "plots" / model

    def files_of(self, model: str) -> list[Path]:
        places = (self.pretrained, self.model, self.checkpoints, self.predictions, self.metrics, self.plots)
        return [place(model) for place in places]
