"""Segments, their descriptors and relations, and the labeller."""
