"""Judging fits: selection, findings, comparison with k-means and the bootstrap."""
