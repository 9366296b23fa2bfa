"""What depends on the whole scene: strikes, floors, materials and pace."""
