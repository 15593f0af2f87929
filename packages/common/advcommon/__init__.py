"""What `maplag` and `natadv` share: tables, models, attribution, the cache and run tracking."""

from advcommon.errors import InputError

__all__ = ["InputError"]
