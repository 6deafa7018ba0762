"""The public functions and classes, which `darknetpy` exports. Each imports torch at need."""
