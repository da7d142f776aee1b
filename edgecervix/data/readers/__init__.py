"""One reader per layout of labels on disk."""
