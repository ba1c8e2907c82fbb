"""Beam search, and the constraints and guides that steer it."""
