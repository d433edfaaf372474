"""Sources of rows: checking them, sampling them and measuring their columns."""
