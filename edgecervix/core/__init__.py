"""Errors, types, files, hardware and progress."""
