formula <- {{ formula }}
#% include "_cluster_term.R"
#% include "_quietly.R"
fit <- {% if id and analysis.delayed %}suppressWarnings{% else %}quietly{% endif %}(survfit(formula, data = d{{ given("weights", "cluster", "id", "robust") }}{% if "cluster(" in formula %}, cluster = .cluster{% endif %},
               conf.type = {{ conf_type }}, conf.int = {{ conf_level }}))
values <- function(s) {
  n <- length(s$time)
  list(estimate = s$surv, std_err = s$std.err, lower = limit(s$lower, n), upper = limit(s$upper, n))
}
mend <- identity
#% include "_survfit.R"
#% if quantile_rule == "sas"
# SAS's rule, applied to R's values: a quantile is not estimable unless the curve falls below it.
for (name in c("estimate", "lower", "upper")) {
  lowest <- tapply(result$curve[[name]], factor(result$curve$group, levels(groups)), function(s) min(1, s, na.rm = TRUE))
  p <- result$quantile$prob
  result$quantile[[name]][p > 0 & rep(lowest, each = length(probs)) > 1 - p - sqrt(.Machine$double.eps)] <- NA
}
#% endif
#% if past_end == "missing" and times is not none
# SAS's rule, applied to R's values: past a group's follow-up, a curve above zero is not estimable.
ends <- tapply(y[, ncol(y) - 1], groups, max)[match(result$at$group, levels(groups))]
result$at[result$at$time > ends & result$at$estimate > 0, c("estimate", "std_err", "lower", "upper")] <- NA
#% endif
result
