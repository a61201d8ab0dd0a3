"""Problem transformations, ML-kNN and ranking measures, published as `ruleml.multilabel`."""
