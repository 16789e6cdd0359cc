#% if predicted_time
frame <- model.frame(update({{ formula }}, ~ {{ predicted_time }} + .), d{{ given("weights", "cluster") }})
y <- aeqSurv(frame[[1]])
w <- if (is.null(model.weights(frame))) rep(1, nrow(y)) else model.weights(frame)
unit <- c(frame[grep("^cluster\\(|^\\(cluster", names(frame))], list(seq_along(w)))[[1]]
std_err_of <- function(influence) sqrt(sum(rowsum(influence, unit)^2))
predicted <- frame[[2]]
rows <- rows_used(nrow(y))
#% else
#% include "_model.R"
#% include "_scoring.R"
#% include "_predictions.R"
predicted <- predictions_of(fit, frame)$median()
#% endif
#% include "_losses.R"
e <- time_error_of(predicted, {{ horizon }})
list(error = list(mae = e$estimate, std_err = std_err_of(e$influence), rmse = e$rmse, horizon = e$horizon), rows = rows)
