"""From a table of predictions to the tables of metrics and comparisons."""
