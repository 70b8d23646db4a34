"""What can be done with any spec or model."""
