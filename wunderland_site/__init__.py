"""Wiring: settings, routes, the server's entry points and the console script."""
