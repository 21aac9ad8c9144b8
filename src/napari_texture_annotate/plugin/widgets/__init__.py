"""The docks, and the parts that they are made of."""
