_target_: neurank.rankers.linear.svr.Svr
space:
  nu: {low: 0.05, high: 1.0}
  cost: {low: 1.0e-5, high: 10.0, log: true}
