"""The files that `detect` writes. Each writer takes one image's detections at a time."""
