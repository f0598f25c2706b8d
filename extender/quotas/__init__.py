"""The facts of quotas: their tree, what each is charged, their limits, and who may take from whom."""
