"""A trained network as an ONNX model, in the operators that onnxruntime and OpenCV both read."""
