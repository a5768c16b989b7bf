"""What Stoker knows of other libraries' code, one library each."""
