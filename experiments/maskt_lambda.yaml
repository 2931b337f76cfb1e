# MASKT's lambda against AUC and Balance (the paper's figure 10). All its trials share one pretraining.
data: [assist2009]
models: [maskt]
metrics: [auc, balance]
sweeps:
  # Balance keeps one threshold, 0.3, so it moves only if the model does.
  loss weight:
    keys: [maskt.train.relevance_weight]
    values: [0, 0.01, 0.1, 0.3, 0.5]
  # As in the paper, one lambda is both the loss's weight and Balance's threshold. A wider threshold alone raises Balance.
  # In the tables, its 0.3 is the row `loss weight = 0.3`.
  lambda:
    keys: [maskt.train.relevance_weight, maskt.train.balance_threshold]
    values: [0.1, 0.3, 0.4, 0.5]
