formula <- {{ formula }}
#% include "_cluster_term.R"
#% include "_quietly.R"
fit <- survfit(formula, data = d{{ given("weights", "cluster", "id") }}{% if "cluster(" in formula %}, cluster = .cluster{% endif %}, robust = TRUE, conf.type = "none")
# survfit has no limits for its cumhaz, so they are derived from it and its standard error.
values <- function(s) {
  width <- qnorm((1 + {{ conf_level }}) / 2) * s$std.chaz
  side <- function(w) switch({{ conf_type }}, none = NA * w, plain = pmax(s$cumhaz + w, 0),
                             log = ifelse(s$cumhaz > 0, s$cumhaz * exp(w / s$cumhaz), 0))
  list(estimate = s$cumhaz, std_err = s$std.chaz, lower = side(-width), upper = side(width))
}
mend <- identity
#% include "_survfit.R"
# survfit would count a subject twice where its rows overlap.
by_id <- order(frame[["(id)"]], y[, ncol(y) - 1])
begins <- if (ncol(y) == 3) y[by_id, 1] else -Inf
if (any(duplicated(frame[["(id)"]][by_id]) & begins < c(0, head(y[by_id, ncol(y) - 1], -1)))) stop("Not run in R: rows overlap")
result
