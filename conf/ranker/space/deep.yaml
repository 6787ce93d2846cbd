# The search space of deep.
learning_rate: {low: 0.002, high: 0.02, log: true}
width: [32, 64, 128]
layers: {low: 1, high: 3}
bins: [0, 8, 16, 32]
noise: {low: 0.03, high: 0.8, log: true}
input_dropout: {low: 0.0, high: 0.3}
sparsity: {low: 0.0, high: 2.0}
