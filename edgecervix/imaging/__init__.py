"""Decoding pictures and video, sampling, outlines, quality and `Result`."""
