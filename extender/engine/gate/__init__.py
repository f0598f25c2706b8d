"""Has new pods gated while a long queue stands, by switching the chart's admission policy."""
