"""Finding likely label errors, showing them, and carrying out what is decided."""
