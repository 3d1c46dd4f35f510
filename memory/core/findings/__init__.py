"""What looks wrong in a memory, or in a change to one. These are heuristics, computed locally."""
