_target_: neurank.rankers.linear.adarank.AdaRank
space:
  rounds: {low: 10, high: 1000, log: true}
  tolerance: {low: 1.0e-4, high: 0.05, log: true}
  queue: [true, false]
  max_repeats: {low: 1, high: 10}
