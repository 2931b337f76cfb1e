# The pipeline. `kt run` and `dvc repro` both run it.
#
# `check` copies params.yaml to work/plan.json, with every default filled in. Each stage's `params` are the sections
# that it reads, and a fingerprint of its code (for `ingest`, of the log too). It reruns when they or `deps` change.
vars:
  - workspace_format: 4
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
    params: [work/plan.json: [data, simulate, fingerprint.ingest]]
    outs: [work/interactions.parquet, work/account.json]
  guard:
    cmd: ${stage} guard
    params: [work/plan.json: [guard, data, fingerprint.guard]]
    deps: [work/interactions.parquet, work/account.json]
    outs: [work/accepted.json: {persist: true}, work/accepted.parquet: {persist: true}]
  split:
    cmd: ${stage} split
    params: [work/plan.json: [split, fingerprint.split]]
    deps: [work/interactions.parquet, work/accepted.json]
    outs: [work/split.parquet]
  snapshot:
    cmd: ${stage} snapshot
    params: [work/plan.json: [snapshot, models, fingerprint.snapshot]]
    deps: [work/interactions.parquet, work/split.parquet, work/accepted.json]
    outs: [work/snapshot/interactions.parquet: {persist: true}, work/snapshot/split.parquet: {persist: true}, work/snapshot/decision.json: {persist: true}]
  features:
    cmd: ${stage} features
    params: [work/plan.json: [features, fingerprint.features]]
    deps: [work/snapshot/interactions.parquet, work/snapshot/split.parquet]
    outs: [work/features]
  screen:
    cmd: ${stage} screen
    params: [work/plan.json: [screen, fingerprint.screen]]
    deps: [work/features]
    outs: [work/screen]
  graph:
    cmd: ${stage} graph
    params: [work/plan.json: [graph, fingerprint.graph]]
    deps: [work/features]
    outs: [work/graph]
  pretrain:
    foreach: ${models}
    do:
      cmd: ${stage} pretrain@${item}
      params: [work/plan.json: ['${item}.network', '${item}.pretrain', seed, device, mixed_precision, processes, hosts, 'fingerprint.pretrain.${item}']]
      deps: [work/features, work/screen, work/graph]
      outs: ['work/pretrained/${item}']
  train:
    foreach: ${models}
    do:
      cmd: ${stage} train@${item}
      params: [work/plan.json: ['${item}.network', '${item}.pretrain', '${item}.train', seed, device, mixed_precision, processes, hosts, 'fingerprint.train.${item}']]
      deps: [work/features, work/screen, work/graph, 'work/pretrained/${item}']
      outs: ['work/models/${item}']
  evaluate:
    foreach: ${models}
    do:
      cmd: ${stage} evaluate@${item}
      params: [work/plan.json: ['fingerprint.evaluate.${item}']]
      deps: ['work/models/${item}', work/interactions.parquet, work/split.parquet]
      outs: ['reports/predictions/${item}.parquet', 'reports/metrics/${item}.json']
      plots:
      - reports/plots/${item}/roc.csv:
          x: false_positive_rate
          y: true_positive_rate
      - reports/plots/${item}/calibration.csv:
          x: predicted
          y: observed
      - reports/plots/${item}/frequency.csv:
          x: auc
          y: answers
          template: bar_horizontal
      - reports/plots/${item}/curve.csv:
          y: valid_auc
  update:
    foreach: ${models}
    do:
      cmd: ${stage} update@${item}
      params: [work/plan.json: [update, mastery, features.sample_rows, graph.min_share, seed, device, 'fingerprint.update.${item}']]
      deps: ['work/models/${item}', work/features, work/interactions.parquet, work/split.parquet, work/snapshot/split.parquet]
      outs: ['work/updated/${item}']
  forecast:
    cmd: ${stage} forecast
    params: [work/plan.json: [update, models, fingerprint.forecast]]
    deps: [work/snapshot/interactions.parquet, work/snapshot/split.parquet, work/models]
    outs: [reports/forecast.json]
  analyse:
    cmd: ${stage} analyse
    params: [work/plan.json: [analyse, mastery.mastered, models, fingerprint.analyse]]
    deps: [work/interactions.parquet, work/split.parquet, reports/predictions]
    outs: [reports/questions.csv, reports/concepts.csv, reports/learning_curves.csv, reports/groups.csv]
  report:
    cmd: ${stage} report
    params: [work/plan.json: [models, fingerprint.report]]
    deps: [work/interactions.parquet, work/account.json, work/split.parquet, work/screen, reports/predictions, work/models, reports/metrics, reports/plots, reports/forecast.json, work/snapshot/decision.json, work/accepted.json, reports/questions.csv, reports/concepts.csv, reports/learning_curves.csv, reports/groups.csv]
    outs: [reports/report.html]
    metrics: [reports/metrics.json]
  register:
    cmd: ${stage} register
    always_changed: true
    params: [work/plan.json: [registry, data, models]]
    deps: [reports/metrics.json, work/updated]
