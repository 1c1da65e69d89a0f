"""Several processes that `torchrun` has started on one job."""
