"""Running exported models, without torch or our extension."""
