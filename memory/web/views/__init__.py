"""A view fetches, calls one service and renders."""
