"""Figures and pages, drawn from tables and ready pictures."""
