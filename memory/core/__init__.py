"""Plain Python: everything that needs neither Django nor a database."""
