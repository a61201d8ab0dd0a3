"""Compiled loops over plain arrays. Nothing here knows columns, rules or estimators."""
