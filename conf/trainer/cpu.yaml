# Train on the CPU, even where there is a GPU.
accelerator: cpu
