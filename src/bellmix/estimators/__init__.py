"""scikit-learn fronts: the only code that imports scikit-learn."""
