"""The run as tools see it: typed artifacts, what they are made from, and what the user asked."""
