"""Training. trainer.py is the loop, and docs/architecture.md explains the rest."""
