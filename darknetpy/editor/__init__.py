"""The editor that `review` serves: its server, and in page/ what the browser runs."""
