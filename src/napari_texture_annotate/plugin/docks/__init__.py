"""The dock widgets, each a view of the session."""
