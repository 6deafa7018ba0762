"""A project's folder: its files, its images and its models."""
