"""Learning with no labels: clustering, and the self-supervised guide."""
