"""The extension's sources, and the scripts that build them."""
