"""A classifier for weighted sets of vectors. It knows nothing of images."""
