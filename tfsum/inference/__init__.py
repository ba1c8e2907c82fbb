"""Turns a trained model and raw texts into summaries."""
