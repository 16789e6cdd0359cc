formula <- {{ formula }}
fit <- {% if id and analysis.delayed %}suppressWarnings({% endif %}survfit(formula, data = d{{ given("weights", "cluster", "id", "robust") }}, stype = 2, ctype = {{ 2 if ties == "efron" else 1 }},
               conf.type = {{ conf_type }}, conf.int = {{ conf_level }}){% if id and analysis.delayed %}){% endif %}
values <- function(s) {
  n <- length(s$time)
  list(estimate = s$cumhaz, std_err = s$std.chaz, lower = -log(limit(s$upper, n)), upper = -log(limit(s$lower, n)))
}
#% if ties == "breslow" and conf_type != "none" and (weights or cluster or id or robust)
# With a robust variance, survfit's limits take the standard error of H for that of exp(-H) (known difference
# robust-hazard-limits). So they are derived here from its cumhaz and std.chaz, and also compared as they are.
mend <- function(fit) {
  sides <- lapply(c(-1, 1), function(side) normal_limit(fit$surv, fit$surv * fit$std.chaz, side, {{ conf_type }}, {{ conf_level }}))
  ends <- cumsum(if (is.null(fit$strata)) length(fit$time) else fit$strata)
  fit$as_printed <- list(lower = -log(fit$upper[ends]), upper = -log(fit$lower[ends]))
  replace(fit, c("lower", "upper"), sides)
}
#% include "_survfit.R"
#% else
mend <- identity
#% include "_survfit.R"
#% endif
result
