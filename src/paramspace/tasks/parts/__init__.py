"""What tasks share: blocks, items, tunes and files of strings."""
