# Train on one GPU.
accelerator: gpu
