"""Detections, how they are scored, and the rescorer."""
