"""Undoing what trial steps do to a job's models and optimizers."""
