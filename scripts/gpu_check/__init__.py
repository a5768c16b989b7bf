"""The steps of scripts/gpu-check. Each runs in a process of its own, as `python -m gpu_check.<step>`."""
