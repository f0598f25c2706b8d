"""Whether a manifest would start: models of controllers and admission make its pods, and the engine decides."""
