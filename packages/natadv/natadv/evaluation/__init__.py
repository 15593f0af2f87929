"""How a classifier fails: accuracy by group, and patterns among its mistakes."""
