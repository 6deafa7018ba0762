"""A Darknet-style YOLO trainer. The `darknetpy` command is its public interface."""

__version__ = "0.1.0"
