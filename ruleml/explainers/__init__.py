"""Ways to read a model: explanations, measures, dialogues, pictures and reports."""
