"""From a model to an engine: rewriting, the gate, the search and loading."""
