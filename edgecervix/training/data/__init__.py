"""Training examples: sampling, augmentation and pseudo-labels."""
