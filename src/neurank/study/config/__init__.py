"""From a command's overrides to a typed configuration, its identity, and the objects it names."""
