"""Books room for gangs, and takes it back."""
