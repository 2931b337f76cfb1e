"""Where things are in a workspace. `{model}` stands for a model's name."""

PARAMS = "params.yaml"
PIPELINE = "dvc.yaml"
LOCK = "dvc.lock"
LOCAL = ".dvc/tmp"  # what holds for this machine only

WORK = "work"
PLAN = "work/plan.json"
TABLE = "work/interactions.parquet"
ACCOUNT = "work/account.json"
ACCEPTED = "work/accepted.json"
SPLIT = "work/split.parquet"
FEATURES = "work/features"
SCREEN = "work/screen"
GRAPH = "work/graph"
PRETRAINED = "work/pretrained/{model}"
MODEL = "work/models/{model}"

# git and DVC both pass over these three.
DRAFTS = "work/.drafts"  # the running stage's outputs
CHECKPOINTS = "work/.checkpoints"
TRIALS = "work/.experiments"

PREDICTIONS = "reports/predictions/{model}.parquet"
METRICS = "reports/metrics/{model}.json"
PLOTS = "reports/plots/{model}"
ALL_METRICS = "reports/metrics.json"
REPORT = "reports/report.html"
EXPERIMENTS = "reports/experiments"
