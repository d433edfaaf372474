"""Chunk and components in; sufficient statistics or per-row results out."""
