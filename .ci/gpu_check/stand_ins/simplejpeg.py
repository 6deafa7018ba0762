"""Stands in for the library, which a GPU machine may lack. gpu-check reads only our own JPEGs."""


def decode_jpeg(*_, **__):
    raise ValueError("OpenCV decodes it instead")


decode_jpeg_header = decode_jpeg
