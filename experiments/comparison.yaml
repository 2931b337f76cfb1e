# Every model, with its default parameters, against `fused`.
data: [assist2009, statics2011]
models:
  fused: {folds: [0, 1, 2, 3, 4]}
  dkt: {folds: [0, 1, 2, 3, 4]}
  deckt: {folds: [0, 1, 2, 3, 4]}
  maskt: {folds: [0, 1, 2, 3, 4]}
  irt:
  ktm:
  dkt_plus:
  dkt_forget:
  dkvmn:
  deep_irt:
  sakt:
  saint:
  akt:
  gikt:
  cl4kt:
folds: [0]
seeds: [42]
against: fused
metrics: [auc, accuracy, rmse, auc_rare_questions, auc_rare_concepts, cpu_seconds]
