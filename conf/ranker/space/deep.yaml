# The search space of deep. Its members already differ in bins, noise and dropout.
learning_rate: {low: 0.002, high: 0.02, log: true}
width: [32, 64, 128]
layers: {low: 1, high: 3}
sparsity: {low: 0.0, high: 2.0}
