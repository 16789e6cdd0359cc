#% set holdout = none
#% include "_model.R"
#% include "_scoring.R"
events <- y[y[, "status"] == 1, "time"]
times <- {% if times is none %}sort(events)[1 + floor((length(events) - 1) * c(0.25, 0.5, 0.75))]{% else %}{{ times }}{% endif %}

times <- sort(unique(times))
tau <- c({{ tau }}, max(times))[1]
given <- scored[[{{ treatment }}]]
groups <- levels(factor(given))
values <- sapply(groups, function(group) {
  treated <- scored
  treated[[{{ treatment }}]] <- given[rep(match(group, factor(given)), nrow(y))]
#% if model == "cox"
  curves <- survfit(fit, treated, se.fit = FALSE)
  average <- function(t) c(matrix(summary(curves, times = t, extend = TRUE)$surv, length(t)) %*% w) / sum(w)
  knots <- c(0, sort(unique(events[events > 0 & events < tau])))
  c(average(times), sum(average(knots) * diff(c(knots, tau))))
#% else
  location <- predict(fit, treated, type = "lp")
  average <- function(t) c(w %*% outer(location, t, function(m, t) 1 - psurvreg(t, m, fit$scale, fit$dist))) / sum(w)
  c(average(times), integrate(average, 0, tau, rel.tol = 1e-12)$value)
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
