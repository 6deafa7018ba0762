"""What `check` says of a project. A topic gives its figures, and then any advice."""
