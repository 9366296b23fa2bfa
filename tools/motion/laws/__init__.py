"""The primitives, and fitting one through key states."""
