"""One file for each family of video models. Each imports torch only when it runs, so that specs are quick to read."""
