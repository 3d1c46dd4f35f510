"""The Python library: the classes behind the public names. It does not use Django."""
