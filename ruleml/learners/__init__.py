"""The learners. Each turns data into a `RuleModel`, or explains itself where it has none."""
