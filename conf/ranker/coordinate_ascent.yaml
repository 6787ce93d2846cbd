_target_: neurank.rankers.linear.coordinate_ascent.CoordinateAscent
space:
  restarts: {low: 1, high: 10}
  steps: {low: 5, high: 25}
  tolerance: {low: 1.0e-4, high: 0.01, log: true}
  penalty: {low: 1.0e-4, high: 0.1, log: true}
