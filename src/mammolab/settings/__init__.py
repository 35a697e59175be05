"""The study file as frozen, validated records, and the error types."""
