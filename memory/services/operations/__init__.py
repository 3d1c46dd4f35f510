"""Running an installation: backups, checks, background jobs and the demo."""
