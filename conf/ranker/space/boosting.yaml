# The search space of mart and lambdamart.
learning_rate: {low: 0.01, high: 0.2, log: true}
num_leaves: {low: 4, high: 255, log: true}
min_data_in_leaf: {low: 5, high: 200, log: true}
feature_fraction: {low: 0.3, high: 1.0}
bagging_fraction: {low: 0.4, high: 1.0}
extra_trees: [true, false]
lambda_l2: {low: 0.001, high: 100.0, log: true}
