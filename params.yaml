# Parameters of this workspace. Edit them here, or with `kt run --set KEY=VALUE`.
# Every key but `models` may be left out, and then takes its default. While data.path is null, a log is simulated.
data:
  path: null
  format: null
  map: {}
  questions: null
  pass_mark: null
  context: []
  ignore: []
  dates: null
  time_marks: null
  encoding: null
models: [dkt]
seed: 42
device: auto
simulate:
  students: 400
  seed: 0
guard:
  max_shrink: 0.2
split:
  fold: 0
features:
  prior_answers: 5.0
  max_columns: 32
  sample_rows: 4000000
screen:
  top_k: 10
  trees: 40
  sample_rows: 40000
graph:
  min_share: 0.0
registry:
  name: knowledge-tracer
  auto_promote: false
dkt:
  network:
    width: 64
    dropout: 0.2
  pretrain: {}
  train:
    epochs: 15
    patience: 3
    learning_rate: 0.01
    weight_decay: 0.1
    batch_size: 2048
    window: 200
    averaging: 0.0
    hide_questions: 0.05
