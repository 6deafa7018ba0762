"""The weights that a run starts from, and which of them stay frozen."""
