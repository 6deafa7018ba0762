"""HTML pages, each of them one file that needs no server and no network."""
