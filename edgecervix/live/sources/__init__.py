"""Where the frame loop gets its frames. A camera keeps only its newest; a file loses none."""
