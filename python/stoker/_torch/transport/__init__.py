"""How batches get from a worker to the training process."""
