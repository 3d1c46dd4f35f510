"""Work across the whole fleet: search, corrections, purges, the overview and the audit log."""
