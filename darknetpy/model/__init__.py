"""Specs to modules: the network, its weights and its layer table."""
