"""People, their roles, and the links and access tokens that identify them."""
