"""One typed function for each use case. The doors call these, and hold no rules of their own."""
