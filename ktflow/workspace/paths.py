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
ACCEPTED_TABLE = "work/accepted.parquet"
SPLIT = "work/split.parquet"
SNAPSHOT_TABLE = "work/snapshot/interactions.parquet"
SNAPSHOT_SPLIT = "work/snapshot/split.parquet"
DECISION = "work/snapshot/decision.json"
FEATURES = "work/features"
SCREEN = "work/screen"
GRAPH = "work/graph"
PRETRAINED = "work/pretrained/{model}"
MODEL = "work/models/{model}"
UPDATED = "work/updated/{model}"

# git and DVC both pass over these.
DRAFTS = "work/.drafts"  # the running stage's outputs
CHECKPOINTS = "work/.checkpoints"
READ = "work/.read"  # the rows of the files that `ingest` has read
REPLAY = "work/.backtest"
TRIALS = "work/.experiments"

PREDICTIONS = "reports/predictions/{model}.parquet"
METRICS = "reports/metrics/{model}.json"
PLOTS = "reports/plots/{model}"
FORECAST = "reports/forecast.json"
QUESTIONS = "reports/questions.csv"
CONCEPTS = "reports/concepts.csv"
CURVES = "reports/learning_curves.csv"
GROUPS = "reports/groups.csv"
ALL_METRICS = "reports/metrics.json"
REPORT = "reports/report.html"
BACKTEST = "reports/backtest.json"
BACKTEST_CHART = "reports/backtest.html"
EXPERIMENTS = "reports/experiments"
