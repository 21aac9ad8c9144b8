"""Format version 2: every stored field, with its type and range."""
