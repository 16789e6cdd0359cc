"""From what users have to what estimators need: responses, formulas, model frames and files."""
