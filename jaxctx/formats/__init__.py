"""Files to containers, and back."""
