"""What a run tells its user: the console, the log, metrics.csv, the chart and TensorBoard."""
