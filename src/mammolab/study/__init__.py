"""A study: its plan, its jobs and its results."""
