"""How well a model or a score predicts."""
