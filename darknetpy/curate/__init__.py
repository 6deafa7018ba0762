"""Improving a project that exists: its images, labels and classes."""
