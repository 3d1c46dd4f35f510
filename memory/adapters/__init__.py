"""Adapters that add the memory to other agent frameworks. Each needs the extra of the same name."""
