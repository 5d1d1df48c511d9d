"""From fitted members to an ensemble: their weights and the calibration."""
