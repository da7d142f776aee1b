"""Scores, comparisons of engines, and latency profiles."""
