# What each part of MASKT is worth, under the paper's names. Our default is its MASKT-DY: all noises, dynamic masks.
data: [assist2009]
models: [maskt]
seeds: [42, 1, 2]
metrics: [auc, accuracy, rmse]
variants:
  # Table 6: one noise at a time.
  MASKT-F (fragmentation only):
    maskt.pretrain: {masks: static, discrepancy: 0, reordering: 0}
  MASKT-D (discrepancy only):
    maskt.pretrain: {masks: static, fragmentation: 0, reordering: 0}
  MASKT-R (reordering only):
    maskt.pretrain: {masks: static, fragmentation: 0, discrepancy: 0}
  # Table 7: static and dynamic masks.
  MASKT (static masks):
    maskt.pretrain.masks: static
  MD-Dynamic (discrepancy only):
    maskt.pretrain: {fragmentation: 0, reordering: 0}
  # Tables 4, 5 and 8.
  MSKT (no screening):
    maskt.network.screening: false
  MASKT-MA (no multi-layer attention):
    maskt.network.multi_layer_attention: false
  BART noise:
    maskt.pretrain.noise: bart
  # Not in the paper.
  no pretraining:
    maskt.pretrain.epochs: 0
