"""Keeping the database in step with the files, which are the truth."""
