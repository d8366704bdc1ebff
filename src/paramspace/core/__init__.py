"""What every layer shares: errors, keys, spaces, selections, and what a model and a task are."""
