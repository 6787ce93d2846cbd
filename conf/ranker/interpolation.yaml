_target_: neurank.rankers.linear.interpolation.Interpolation
space:
  steps: {low: 2, high: 50, log: true}
