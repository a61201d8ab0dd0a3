"""Random decision trees: grown without labels, which only fill their leaves."""
