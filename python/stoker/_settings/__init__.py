"""`--workers`, `--persistent-workers` and `--pin-memory`, for any framework. `applying` is the way in."""
