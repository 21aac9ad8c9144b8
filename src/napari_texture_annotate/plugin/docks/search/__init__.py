"""The dock for searching the collection, by likeness and by category."""
