"""Who decides the next call: a model or the autopilot."""
