#% include "_model.R"
#% include "_scoring.R"
#% include "_losses.R"
times <- {% if times is none %}event_times(){% else %}sort(unique({{ times }})){% endif %}

b <- brier_of(survival_of(fit, times), times)
pooled <- summary(life, times = times, extend = TRUE)$surv
null <- brier_of(matrix(pooled, nrow(y), length(times), byrow = TRUE), times)$score
table <- list(time = times, estimate = b$score, null = null, r_squared = 1 - b$score / null)
#% if model == "cox" and "strata(" not in predictors
# survival's own function covers a Cox model without strata.
newdata <- scored  # brier() looks it up by this name
own <- brier(fit, times, newdata = newdata)
table[c("estimate", "r_squared")] <- own[c("brier", "rsquared")]
#% endif
list(brier = table, integrated = list(estimate = b$estimate, std_err = std_err_of(b$influence)), rows = rows)
