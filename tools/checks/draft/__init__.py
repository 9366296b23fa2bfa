"""Whether a rendered draft shows what was asked, and nothing else."""
