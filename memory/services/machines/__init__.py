"""Other computers, whose agents `sync` mirrors here."""
