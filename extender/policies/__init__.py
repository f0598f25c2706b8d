"""Filters and scores, one to a module, and the ranking that combines them."""
