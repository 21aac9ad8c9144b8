"""The dock and the layers for teaching and finding objects."""
