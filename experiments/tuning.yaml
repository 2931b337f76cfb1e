# A small search, on a simulated log. For your own, write `mine: {path: LOG}` under `data`.
data:
  simulated: {simulate: {students: 150}}
models: [dkt]
set:
  dkt.train.epochs: 5
tune:
  trials: 12
  space:
    dkt.train.learning_rate: {low: 0.001, high: 0.05, log: true}
    dkt.network.dropout: {low: 0, high: 0.5}
    dkt.network.width: [16, 32, 64]
