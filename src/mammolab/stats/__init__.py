"""AUC, intervals, comparisons and thresholds, with the patient as the unit."""
