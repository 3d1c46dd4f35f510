"""The tools that agents call. `table.py` has each one once, for every door."""
