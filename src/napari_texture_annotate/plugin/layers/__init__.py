"""The plugin's layers, which turn marks into edits of the project and show its results."""
