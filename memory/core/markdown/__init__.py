"""Reading markdown: its outline, its lines, and when two lines say the same thing."""
