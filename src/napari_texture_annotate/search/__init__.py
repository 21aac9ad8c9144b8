"""Finding images by what is labelled in them, and sorting them into categories."""
