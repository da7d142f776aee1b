"""Exams: their captures and recordings."""
