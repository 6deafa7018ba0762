"""Running a trained net on images. Only `network` needs torch or the extension."""
