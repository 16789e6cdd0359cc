#% if predicted_time
#% set given_column = predicted_time
#% include "_given.R"
predicted <- frame[[2]]
#% else
#% include "_model.R"
#% include "_scoring.R"
#% include "_predictions.R"
predicted <- predictions_of(fit, frame)$median()
#% endif
#% include "_losses.R"
e <- time_error_of(predicted, {{ horizon }})
list(error = list(mae = e$estimate, std_err = std_err_of(e$influence), rmse = e$rmse, horizon = e$horizon), rows = rows)
