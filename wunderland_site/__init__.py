"""Wiring: settings, routes, the server's entry points and the console script."""

from wunderland_site import beside_the_client

beside_the_client.use_own_files()  # before anything imports `memory`
