"""Writes a graph in FP16 and INT8."""
