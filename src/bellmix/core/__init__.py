"""Small mathematics and plumbing that every other layer uses."""
