"""From pixels to an outline on a given runner: the outliner, tracking and the self-test."""
