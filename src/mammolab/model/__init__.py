"""A trained model: its folder, and scoring with it."""
