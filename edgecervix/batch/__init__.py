"""Running a model over folders of pictures."""
