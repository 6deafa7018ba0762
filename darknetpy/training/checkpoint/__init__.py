"""Checkpoints, which Darknet calls backups: writing them, and finding one to resume."""
