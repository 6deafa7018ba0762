"""Carrying out `fit`: its record, its pace, and its steps from a source to a report."""
