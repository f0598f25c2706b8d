"""Holds work to its quota, takes borrowed room back, and writes each quota's status."""
