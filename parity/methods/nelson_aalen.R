formula <- {{ formula }}
#% include "_cluster_term.R"
#% include "_quietly.R"
fit <- {% if id and analysis.delayed %}suppressWarnings{% else %}quietly{% endif %}(survfit(formula, data = d{{ given("weights", "cluster", "id", "robust") }}{% if "cluster(" in formula %}, cluster = .cluster{% endif %}, stype = 2, ctype = {{ 2 if ties == "efron" else 1 }},
               conf.type = {{ conf_type }}, conf.int = {{ conf_level }}))
values <- function(s) {
  n <- length(s$time)
  list(estimate = s$cumhaz, std_err = s$std.chaz, lower = -log(limit(s$upper, n)), upper = -log(limit(s$lower, n)))
}
#% if ties == "breslow" and conf_type != "none"
# With a robust variance, survfit's limits take the standard error of H for that of exp(-H) (known difference
# robust-hazard-limits). So they are then derived from its cumhaz and std.chaz, and also compared as they are.
mend <- function(fit) {
  ends <- cumsum(if (is.null(fit$strata)) length(fit$time) else fit$strata)
  fit$as_printed <- list(lower = -log(fit$upper[ends]), upper = -log(fit$lower[ends]))
#% if weights or cluster or id or robust or "cluster(" in formula
  fit[c("lower", "upper")] <- lapply(c(-1, 1), function(side) {
    normal_limit(fit$surv, fit$surv * fit$std.chaz, side, {{ conf_type }}, {{ conf_level }})
  })
#% endif
  fit
}
#% else
mend <- identity
#% endif
#% include "_survfit.R"
result
