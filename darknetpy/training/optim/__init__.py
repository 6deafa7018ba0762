"""The optimiser, its buffers, the learning-rate schedule and the EMA of the weights."""
