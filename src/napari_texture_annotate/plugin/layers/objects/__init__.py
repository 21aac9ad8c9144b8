"""The layers for teaching objects, and for those that are found."""
