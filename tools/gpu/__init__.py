"""`make test-gpu`: TensorRT on this machine's GPU, as one table for a bug report."""
