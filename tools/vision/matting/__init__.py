"""Taking objects out of a picture, and filling what they leave."""
