"""The accuracy gate, and the repair of a candidate that fails it."""
