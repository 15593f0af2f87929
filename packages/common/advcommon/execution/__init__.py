"""Cached shards of work, run in this process or on a cluster."""
