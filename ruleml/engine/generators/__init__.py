"""Ways to propose patterns. Each has the `propose` of `selection.Generator`."""
