"""Cfgs that are ready to train: the published detectors, and edits of a user's own."""
