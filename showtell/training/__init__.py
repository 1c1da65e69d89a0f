"""Training: batches, objectives, the loop and sweeps."""
