"""The cohort table, its patients and their splits."""
