"""Generated scenes and simulated video."""
