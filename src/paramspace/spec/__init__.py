"""From TOML or a dict to a sweep that has been checked whole, before any work."""
