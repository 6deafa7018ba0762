"""The machine and its processes: cores, cards, children, forks, OpenMP, links and quoting."""
