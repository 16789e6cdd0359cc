formula <- {{ formula }}
fit <- survfit(formula, data = d{{ given("weights", "cluster", "id", "robust") }},
               conf.type = {{ conf_type }}, conf.int = {{ conf_level }})
values <- function(s) {
  n <- length(s$time)
  list(estimate = s$surv, std_err = s$std.err, lower = limit(s$lower, n), upper = limit(s$upper, n))
}
mend <- identity
#% include "_survfit.R"
result
