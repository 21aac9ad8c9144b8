"""The dock that carries a study from files to numbers: saving, importing, measuring, exporting."""
