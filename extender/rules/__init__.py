"""The scheduler's filters, one module for each, named after its plugin. `registry` lists them."""
