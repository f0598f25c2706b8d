"""Keeps work running through bad hardware: suspect nodes, retries elsewhere, kept nodes and spares."""
