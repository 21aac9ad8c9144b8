"""The main dock, with its images and labels."""
