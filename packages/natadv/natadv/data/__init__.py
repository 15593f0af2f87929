"""Labelled rows, candidates, and the target matched to their labels."""
