"""From a labelled folder to the best model that the time allows: the choices, and the run."""
