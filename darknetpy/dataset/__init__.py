"""The index of a list's images and boxes, read once and checked."""
