"""The one loop, its updates, and the search for good starts."""
