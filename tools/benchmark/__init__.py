"""Times the product beside its peers: one run, the same rows, a cold cache."""
