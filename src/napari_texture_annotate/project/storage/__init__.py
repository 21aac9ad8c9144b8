"""Projects and models on disk: the zip container, the declared schema, and its migrations."""
