"""Energy-based models over labelled graphs. They know nothing of pixels."""
