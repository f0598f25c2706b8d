"""Drains nodes for work that has waited long, lends them to short work, and says when work will start."""
