"""`phyrpr chat`: a conversation in the terminal."""
