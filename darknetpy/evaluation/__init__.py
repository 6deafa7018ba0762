"""Detection, matching and average precision."""
