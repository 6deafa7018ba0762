"""One iteration: gradient accumulation, the all-reduce and the update, on a CPU or a GPU."""
