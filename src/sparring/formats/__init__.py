"""Read the text that users write."""
