"""Proposing the outline of one object from a click or a rough loop."""
