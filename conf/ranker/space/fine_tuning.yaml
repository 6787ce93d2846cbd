# The search space of the fine-tuned rankers.
learning_rate: {low: 0.00001, high: 0.0003, log: true}
batch_size: [4, 8, 16, 32]
dropout: [0.0, 0.1]
