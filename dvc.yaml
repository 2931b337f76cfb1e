# The pipeline. `kt run` and `dvc repro` both run it; its parameters are in params.yaml.
#
# `check` validates the parameters and writes a fingerprint of each stage's parameters and code (for `ingest`, of the
# log too) to work/plan.json. A stage reruns when its fingerprint or one of its `deps` changes.
vars:
  - workspace_format: 1
  # The PATH finds `kt` when its environment is not activated; `exec` lets a stage see that DVC has been killed.
  - stage: exec env PATH="$PATH:$DVC_ROOT/.dvc/tmp/bin:.venv/bin" kt stage

params: [params.yaml]

stages:
  check:
    cmd: ${stage} check
    always_changed: true
    deps: [params.yaml]
    outs: [work/plan.json: {persist: true}]
  ingest:
    cmd: ${stage} ingest
    params: [work/plan.json: [fingerprint.ingest]]
    outs: [work/interactions.parquet, work/account.json]
  guard:
    cmd: ${stage} guard
    params: [work/plan.json: [fingerprint.guard]]
    deps: [work/interactions.parquet]
    outs: [work/accepted.json: {persist: true}]
  split:
    cmd: ${stage} split
    params: [work/plan.json: [fingerprint.split]]
    deps: [work/interactions.parquet, work/accepted.json]
    outs: [work/split.parquet]
  features:
    cmd: ${stage} features
    params: [work/plan.json: [fingerprint.features]]
    deps: [work/interactions.parquet, work/split.parquet]
    outs: [work/features]
  screen:
    cmd: ${stage} screen
    params: [work/plan.json: [fingerprint.screen]]
    deps: [work/features]
    outs: [work/screen]
  graph:
    cmd: ${stage} graph
    params: [work/plan.json: [fingerprint.graph]]
    deps: [work/features]
    outs: [work/graph]
  pretrain:
    foreach: ${models}
    do:
      cmd: ${stage} pretrain@${item}
      params: [work/plan.json: ["fingerprint.pretrain.${item}"]]
      deps: [work/features, work/screen, work/graph]
      outs: ["work/pretrained/${item}"]
  train:
    foreach: ${models}
    do:
      cmd: ${stage} train@${item}
      params: [work/plan.json: ["fingerprint.train.${item}"]]
      deps: [work/features, work/screen, work/graph, "work/pretrained/${item}"]
      outs: ["work/models/${item}"]
  evaluate:
    foreach: ${models}
    do:
      cmd: ${stage} evaluate@${item}
      params: [work/plan.json: ["fingerprint.evaluate.${item}"]]
      deps: ["work/models/${item}", work/interactions.parquet, work/split.parquet]
      outs: ["reports/predictions/${item}.parquet", "reports/metrics/${item}.json"]
      plots:
        - reports/plots/${item}/roc.csv: {x: false_positive_rate, y: true_positive_rate}
        - reports/plots/${item}/calibration.csv: {x: predicted, y: observed}
        - reports/plots/${item}/frequency.csv: {x: auc, y: answers, template: bar_horizontal}
        - reports/plots/${item}/curve.csv: {y: valid_auc}
  report:
    cmd: ${stage} report
    params: [work/plan.json: [fingerprint.report]]
    deps: [work/interactions.parquet, work/account.json, work/split.parquet, work/screen, work/models,
           reports/metrics, reports/plots]
    outs: [reports/report.html]
    metrics: [reports/metrics.json]
  register:
    cmd: ${stage} register
    always_changed: true  # DVC cannot see the MLflow store; the stage adds only the versions that it lacks
    deps: [reports/metrics.json]
