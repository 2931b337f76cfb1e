# DECKT's sensitivity to four parameters, one at a time, over the range of the paper's figure 5.
data: [assist2009]
models: [deckt]
metrics: [auc, accuracy]
sweeps:
  m: {keys: [deckt.network.momentum], values: [0.7, 0.8, 0.9]}
  tau: {keys: [deckt.network.temperature], values: [0.3, 0.5, 0.7]}
  epsilon: {keys: [deckt.train.epsilon], values: [0.01, 0.05, 0.1]}
  lambda_c: {keys: [deckt.network.contrast_weight], values: [0.01, 0.1, 1, 2]}  # ours is 0.01, the paper's 1
