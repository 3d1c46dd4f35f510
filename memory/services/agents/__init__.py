"""Opening, listing, creating and configuring agents, and their history."""
