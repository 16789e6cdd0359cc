#% include "_model.R"
#% include "_scoring.R"
#% include "_predictions.R"
#% include "_losses.R"
times <- {% if times is none %}event_times(){% else %}sort(unique({{ times }})){% endif %}

b <- brier_of(predictions_of(fit, frame)$survival(times), times)
pooled <- c(1, life$surv)[findInterval(times, life$time) + 1]
null <- brier_of(matrix(pooled, nrow(y), length(times), byrow = TRUE), times)$score
tables <- list(brier = list(time = times, estimate = b$score, null = null, r_squared = ifelse(null > 0, 1 - b$score / null, NA)),
               integrated = list(estimate = b$estimate, std_err = std_err_of(b$influence)), rows = rows)
#% if model == "cox" and "strata(" not in predictors and ties != "exact"

# survival's own function covers a Cox model without strata. It warns if there is only one distinct time.
newdata <- {% if holdout %}held_out{% else %}d{% endif %}[rownames(frame), , drop = FALSE]
own <- suppressWarnings(tryCatch(brier(fit, times, newdata = newdata), error = function(e) {
  # It refuses an interaction without its lower terms, and some uses of id. Then it gets the linear predictor.
  scores <- function(frame, y) {
    data.frame(time = y[, 1], status = y[, 2], score = linear_of(fit, frame), w = c(model.weights(frame), rep(1, nrow(y)))[seq_along(y)])
  }
  held <- coxph(Surv(time, status) ~ score, scores(fitted_rows, fit$y), weights = w, init = 1, iter.max = 0,
                ties = fit$method, robust = FALSE, model = TRUE)
  newdata <<- scores(frame, y)
  brier(held, times, newdata = newdata)
}))
tables$survival_brier <- list(time = times, estimate = own$brier, r_squared = ifelse(null > 0, own$rsquared, NA))
#% endif
tables
