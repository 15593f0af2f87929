"""Which candidates are real failures: checks, judges and calibration."""
