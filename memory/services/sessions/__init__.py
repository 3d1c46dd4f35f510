"""Agents at work: their tool calls, prompts, buffers and activity."""
