"""What a step needs in memory, and what is done when it runs out (OOM)."""
