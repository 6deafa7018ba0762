"""Boxes, colours and text on pictures, for every command that draws."""
