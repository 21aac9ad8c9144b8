"""Searching the collection: by query, by likeness and by category; and the axes of a sound."""
