"""Building the benchmarks' data from its public sources, with git, pip and the standard library.

The sources are only read: nothing in them is installed or run. Each keeps its own licence, so what is built
is not part of this repository.
"""
