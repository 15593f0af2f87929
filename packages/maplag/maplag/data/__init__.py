"""Essay tables, their annotations, splits and scales."""
