"""The R code of the authors of R_E as a reference: its recorded outputs, or the user's own copy run live."""
