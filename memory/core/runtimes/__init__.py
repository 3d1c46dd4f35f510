"""The programs that build agents' prompts. Each is one module, behind the interface in `base`."""
