"""Texture models, their trees, the cover search, the vote and pixel edges."""
