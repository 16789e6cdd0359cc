# The complete rows, with the predictions that the data holds.
frame <- model.frame(update({{ formula }}, ~ {{ given_column }} + .), d{{ given("weights", "cluster", "id") }})
rows <- rows_used(nrow(frame))
#% include "_rows.R"
