"""The word-substitution attacks that the paper compares itself with (4.1)."""
