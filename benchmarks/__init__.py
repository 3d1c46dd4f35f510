"""Measurements. `make bench` runs them all; `make bench ARGS=merging` runs one module."""
