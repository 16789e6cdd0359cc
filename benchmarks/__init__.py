"""Timings of tausurv beside its peers. Run `python -m benchmarks --help`."""
