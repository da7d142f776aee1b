"""Running a model over pictures, videos and exams."""
