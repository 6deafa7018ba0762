"""Training batches. What a batch holds is a pure function of the seed and the iteration."""
