"""Cleaning, splitting, joining and respelling text."""
