#% if predicted_time
frame <- model.frame({{ response }} ~ {{ predicted_time }}, d{{ given("weights") }})
y <- aeqSurv(frame[[1]])
w <- if (is.null(model.weights(frame))) rep(1, nrow(y)) else model.weights(frame)
std_err_of <- function(influence) sqrt(sum(influence^2))
predicted <- frame[[2]]
rows <- rows_used(nrow(y))
#% else
#% include "_model.R"
#% include "_scoring.R"
predicted <- median_of(fit)
#% endif
#% include "_losses.R"
e <- time_error_of(predicted, {{ horizon }})
list(error = list(mae = e$estimate, std_err = std_err_of(e$influence), rmse = e$rmse, horizon = e$horizon), rows = rows)
