"""An ONNX detector to a cfg and weights. `model.py` has the steps from top to bottom."""
