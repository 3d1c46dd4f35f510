"""The tools that agents call. `table.py` lists them."""
