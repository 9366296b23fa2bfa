"""Measurements of keyframes, masks, plans and videos."""
