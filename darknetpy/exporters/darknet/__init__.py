"""A trained network in the layers and keys that AlexeyAB's and hank-ai's Darknet both know."""
