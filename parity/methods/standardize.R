#% set holdout = none
#% include "_model.R"
#% include "_scoring.R"
#% include "_predictions.R"
if (ncol(y) == 3) stop("Standardizing needs one row per subject, followed from time 0.")
events <- y[y[, "status"] == 1, "time"]
times <- {% if times is none %}sort(events)[1 + floor((length(events) - 1) * c(0.25, 0.5, 0.75))]{% else %}{{ times }}{% endif %}

times <- sort(unique(times))
if (isTRUE({{ tau }} <= 0)) stop("tau must be positive.")
tau <- c({{ tau }}, max(times))[1]
#% if model == "cox"
if (max(times, tau) > max(y[, "time"]) + 2^-26 * max(1, y[, "time"])) stop("survfit's curves end at the last follow-up.")
#% endif
cohort <- d[rownames(frame), , drop = FALSE]
given <- cohort[[{{ treatment }}]]
groups <- levels(factor(given))
if (length(groups) < 2) stop("The treatment has only one value.")
values <- sapply(groups, function(group) {
  cohort[[{{ treatment }}]] <- given[rep(match(group, factor(given)), nrow(y))]
  survival <- predictions_of(fit, rows_of(cohort))$survival
  average <- function(t) c(w %*% survival(t)) / sum(w)
#% if model == "cox"
  knots <- c(0, sort(unique(events[events > 0 & events < tau])))
  c(average(times), sum(average(knots) * diff(c(knots, tau))))
#% else
  c(average(times), integrate(function(s) average(exp(s)) * exp(s), log(tau) - 50, log(tau), rel.tol = 1e-12, abs.tol = 0, subdivisions = 2000)$value)
#% endif
})
survival <- values[seq_along(times), , drop = FALSE]
area <- values[length(times) + 1, ]
by_time <- function(groups, x) list(group = rep(groups, each = length(times)), time = rep(times, length(groups)), estimate = c(x))
list(
  survival = by_time(groups, survival),
  contrasts = by_time(groups[-1], survival[, 1] - survival[, -1]),
  rmst = list(group = groups, tau = rep(tau, length(groups)), estimate = area),
  rmst_contrasts = list(group = groups[-1], tau = rep(tau, length(groups) - 1), estimate = area[-1] - area[1]),
  rows = rows
)
