"""What images look like, as numbers: the grid, filters, texture models and their caches."""
