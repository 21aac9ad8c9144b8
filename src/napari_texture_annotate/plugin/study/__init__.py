"""Carrying a study from files to numbers: saving, importing, measuring and exporting."""
