"""The repeated nested cross-validation of an outcome model, and the measures of its predictions."""
