"""Letting go of what is old: versions, closed proposals, the audit log, and rows that nothing needs."""
