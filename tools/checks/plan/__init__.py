"""Checks of a plan's arrows and physics."""
