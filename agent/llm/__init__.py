"""Chat and image models: their clients, errors, prices and media."""
