"""Released values as people read them: tables, notes, plots, spreadsheets and notebooks."""
