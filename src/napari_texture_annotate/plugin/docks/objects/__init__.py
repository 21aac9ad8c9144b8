"""The dock for teaching and finding objects."""
