"""How to train: from the statistics of a dataset and a budget to the keys of a cfg."""
