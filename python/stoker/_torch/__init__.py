"""`stoker.DataLoader`, and the two paths behind it."""
