"""Tuning a classifier, and the rows to tune it on."""
