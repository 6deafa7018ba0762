"""What a cfg means: a frozen spec per section, with its links and its shape rule."""
