"""What the programs that run agents do with a memory file."""
