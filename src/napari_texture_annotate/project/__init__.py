"""Labels, examples, history, storage, results and queries."""
