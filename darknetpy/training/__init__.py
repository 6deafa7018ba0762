"""Training: the schedule, the step, backups, reports, and the loop that joins them."""
