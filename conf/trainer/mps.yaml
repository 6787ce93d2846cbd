# Train on the GPU of Apple silicon.
accelerator: mps
