"""A trained net on a CPU, as one call into the extension for each image."""
