#% include "_copula.R"
ends <- {{ kendall_tau if kendall_tau is not none else [0 if copula == "gumbel" else -0.5, 0.5] }}
if (length(ends) != 2 || ends[1] >= ends[2]) stop("kendall_tau is not a range")
grid <- seq(ends[1], ends[2], length.out = 21)
copulas <- lapply(grid, generator)
last <- tapply(km$time, index, max)
open <- tapply(km$surv, index, min) > 0
tau <- {{ tau }}
if (is.null(tau)) tau <- min(last[open], max(last))
#% include "_beyond.R"
if (tau < 0 || any(beyond(tau, last[open]))) stop("tau is outside the follow-up")
area <- function(s, g) sum(c(1, s) * diff(pmin(c(0, km$time[index == g], tau), tau)))
measure <- function(copula, g) {
  s <- graphic(g, copula)
  c(rmst = area(s, g), survival = c(1, s)[findInterval(tau, km$time[index == g]) + 1])
}

# The extremes over the whole grid, so that nothing rests on the curves being ordered.
values <- data.frame(estimate = km$surv, by_group(function(g) {
  curves <- lapply(copulas, graphic, g = g)
  data.frame(lower = do.call(pmin, curves), upper = do.call(pmax, curves))
}), peterson_lower = peterson$lower, peterson_upper = peterson$upper)
result <- curve_tables(values)
result$rmst <- by_group(function(g) data.frame(group = levels(groups)[g], tau, lapply(values[index == g, ], area, g)))
result$profile <- by_group(function(g) data.frame(group = levels(groups)[g], kendall_tau = grid, tau, t(sapply(copulas, measure, g))))

none <- generator(0)
points <- expand.grid(dependent_in = c("both", "group", "reference"), estimand = c("rmst", "survival"),
                      group = levels(groups)[-1], stringsAsFactors = FALSE)
points$tau <- points$difference <- points$kendall_tau <- rep(tau, nrow(points))
for (i in seq_len(nrow(points))) {
  whose <- points$dependent_in[i]
  difference <- function(copula) (measure(if (whose == "reference") none else copula, match(points$group[i], levels(groups))) -
                                    measure(if (whose == "group") none else copula, 1))[[points$estimand[i]]]
  value <- sapply(copulas, difference)
  signed <- abs(value) > 1e-10 * (if (points$estimand[i] == "rmst") tau else 1)
  roots <- vapply(which(diff(sign(value[signed])) != 0), function(j) {
    uniroot(function(x) difference(generator(x)), grid[signed][j + 0:1], tol = 1e-14)$root
  }, 0)
  points[i, c("difference", "kendall_tau")] <- c(difference(none), roots[order(abs(roots))][1])
}
result$tipping_points <- points
result
