"""What a run leaves on disk: its folder, history, trace and outcomes."""
