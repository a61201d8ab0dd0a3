"""Interpretable rule and tree learning: what you read is what runs."""
