"""Users' data on its way in: files, tables, targets, bags and bins."""
