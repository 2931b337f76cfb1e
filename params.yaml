# Parameters of this workspace. Edit them here, or with `kt run --set KEY=VALUE`.
# Every key but `models` may be left out, and then takes its default. While data.path is null, a log is simulated.
data:
  path: null
  format: null
  table: null
  query: null
  map: {}
  questions: null
  pass_mark: null
  context: []
  outcome: []
  ignore: []
  dates: null
  time_marks: null
  encoding: null
  ties: null
  repeats: null
  concept_separator: null
  keep_students: []
models: [dkt, deckt, maskt, fused]
seed: 42
device: auto
mixed_precision: true
processes: 1
hosts: 1
store: sqlite:///.store/answers.db
simulate:
  students: 600
  seed: 0
guard:
  max_shrink: 0.2
split:
  fold: 0
snapshot:
  max_growth: 0.5
  max_changed: 0.05
  max_drift: 0.05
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
update:
  epochs: 2
  learning_rate_share: 0.5
  rows: 300000
mastery:
  mastered: 0.8
  least_right: 3
analyse:
  sample_rows: 2000000
registry:
  name: knowledge-tracer
  auto_promote: false
deckt:
  network:
    width: 64
    heads: 2
    graph_layers: 2
    neighbours: 16
    dropout: 0.2
    momentum: 0.8
    temperature: 0.5
    contrast_weight: 0.01
    structure_weight: 2.0
  pretrain:
    epochs: 4
    patience: 3
    optimizer: muon
    learning_rate: 0.008
    weight_decay: 0.1
    batch_size: 16384
    window: 200
    averaging: 0.5
    hide_questions: 0.1
    monotony: 0.0
  train:
    epochs: 3
    patience: 2
    optimizer: muon
    learning_rate: 0.0005
    weight_decay: 0.1
    batch_size: 16384
    window: 200
    averaging: 0.5
    hide_questions: 0.1
    monotony: 0.0
    epsilon: 0.05
    adversarial_weight: 0.003
dkt:
  network:
    width: 64
    dropout: 0.2
  pretrain: {}
  train:
    epochs: 15
    patience: 3
    optimizer: adamw
    learning_rate: 0.01
    weight_decay: 0.1
    batch_size: 16384
    window: 200
    averaging: 0.0
    hide_questions: 0.05
    monotony: 0.0
fused:
  network:
    width: 64
    members: 2
    dropout: 0.15
    recurrent: true
    question_embeddings: true
    block_answers: [300, 1500]
    screening: true
    without: []
  pretrain: {}
  train:
    epochs: 12
    patience: 6
    optimizer: muon
    learning_rate: 0.016
    weight_decay: 0.3
    batch_size: 16384
    window: 200
    averaging: 0.5
    hide_questions: 0.05
    monotony: 0.0
    outcome_weight: 1.0
maskt:
  network:
    width: 64
    heads: 4
    span: 200
    neighbours: 3
    dropout: 0.1
    screening: true
    multi_layer_attention: true
  pretrain:
    epochs: 3
    patience: 3
    optimizer: adamw
    learning_rate: 0.003
    weight_decay: 0.01
    batch_size: 16384
    window: 100
    averaging: 0.0
    hide_questions: 0.05
    monotony: 0.0
    noise: maskt
    masks: dynamic
    fragmentation: 0.3
    discrepancy: 0.3
    reordering: 0.15
    order_penalty: 0.1
  train:
    epochs: 7
    patience: 3
    optimizer: adamw
    learning_rate: 0.006
    weight_decay: 0.1
    batch_size: 16384
    window: 200
    averaging: 1.0
    hide_questions: 0.05
    monotony: 0.0
    relevance_weight: 0.01
    balance_threshold: 0.3
