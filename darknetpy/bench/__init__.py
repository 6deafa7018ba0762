"""`darknetpy bench`: how fast a cfg trains here, against what, and where the time goes."""
