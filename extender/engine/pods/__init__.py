"""Pods that are placed one by one."""
