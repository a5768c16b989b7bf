"""How batches get to a GPU, and in which format."""
