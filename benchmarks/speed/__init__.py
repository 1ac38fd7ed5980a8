"""Time and memory beside the peers. `python -m benchmarks.speed --help` says how to run it."""
