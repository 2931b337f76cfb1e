# What each part of DECKT is worth.
data: [assist2009]
models: [deckt]
seeds: [42, 1, 2]
metrics: [auc, accuracy, auc_rare_questions, auc_rare_concepts]
variants:
  # The paper's three (its figure 2). The adversarial loss contrasts with the second encoder, so it goes with it.
  no dual encoder: {deckt.network.contrast_weight: 0, deckt.train.adversarial_weight: 0}
  no adversarial training: {deckt.train.adversarial_weight: 0}
  no structure loss: {deckt.network.structure_weight: 0}
  # Not in the paper.
  no graph attention: {deckt.network.graph_layers: 0}
  AdamW alone: {deckt.pretrain.optimizer: adamw, deckt.train.optimizer: adamw}
