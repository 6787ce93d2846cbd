# The search space of the neural rankers.
learning_rate: {low: 0.002, high: 0.03, log: true}
width: [16, 32, 64, 128]
layers: {low: 1, high: 3}
transform: [asinh, log1p, quantile]
bins: [auto, 0, 16]
noise: {low: 0.03, high: 1.2, log: true}
sparsity: {low: 0.0, high: 2.0}
weight_decay: {low: 0.001, high: 3.0, log: true}
