"""What a table says of each object: its shape, its pixels' values, and what it lies in."""
