"""Checks of a finished video against its plan."""
