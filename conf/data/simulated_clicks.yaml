_target_: neurank.data.clicks.simulation.read_simulated_clicks
path: ???
