# What each part of `fused` is worth.
data: [assist2009]
models: [fused]
metrics: [auc, log_loss]
variants:
  no LSTM: {fused.network.recurrent: false}
  no question embeddings: {fused.network.question_embeddings: false}
  no question traits: {fused.network.without: [question_traits]}
  no related record: {fused.network.without: [related_record]}
  one member: {fused.network.members: 1}
  AdamW alone: {fused.train.optimizer: adamw}
  no dropout: {fused.network.dropout: 0}
  no weight averaging: {fused.train.averaging: 0}
  monotony penalty: {fused.train.monotony: 2}
  no outcome loss: {fused.train.outcome_weight: 0}
  no screening: {fused.network.screening: false}
