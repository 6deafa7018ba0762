"""darknetpy doctor. Only its child processes import torch, OpenCV or our extension."""
