"""Readers of users' text, and the demo corpus."""
