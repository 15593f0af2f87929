"""Essay scorers: training them, storing them, and scoring with them."""
