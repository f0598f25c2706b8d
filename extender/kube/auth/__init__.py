"""Finds a cluster and the credentials for it, as kubectl does."""
