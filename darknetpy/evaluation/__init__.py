"""Scoring detections against labels: matching, average precision, plots and submissions."""
