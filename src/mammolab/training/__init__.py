"""The one training loop, and what it needs. `job` is free of torch; the rest is loaded on demand."""
