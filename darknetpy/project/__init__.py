"""Setting a project up: init, download and check."""
