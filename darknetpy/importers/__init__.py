"""Readers of the formats that labelling tools export. Each has `find` and `read`."""
