# showtell train --sweep examples/sweep.yaml --epochs 3
trials: 12
seed: 0
parameters:
  learning_rate: {low: 1.0e-3, high: 1.0e-2, log: true}
  dropout: {low: 0.1, high: 0.5}
  hidden_size: [256, 384, 512]
