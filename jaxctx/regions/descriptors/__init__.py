"""What a segment looks like, as vectors."""
