"""Comparing and merging texts."""
