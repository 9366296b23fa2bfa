"""What can turn a draft into a finished video."""
