"""Learning labels from examples, and predicting them anywhere."""
