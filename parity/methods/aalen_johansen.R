#% include "_states.R"
clustered <- any(startsWith(names(frame), "cluster(") | names(frame) == "(cluster)")
#% if variance is none
jackknife <- clustered || {{ weights is not none or id is not none }}
#% else
jackknife <- {{ variance == "jackknife" }}
#% endif
if (jackknife && ncol(y) == 3 && !clustered && is.null(frame[["(id)"]])) stop("Not run in R: (start, stop] rows need id")
#% include "_multistate.R"
if (any(multi$n.risk[, -1] > 0)) stop("Not run in R: follow-up goes on after an event")
if (!jackknife && (clustered || any(w != floor(w)))) stop("Not run in R: cuminc has neither clusters nor weights")
if (!jackknife && ncol(y) == 2) {
  copies <- rep(seq_along(w), w)
  fit <- cmprsk::cuminc(ends[copies], status[copies], as.integer(groups)[copies])
}

incidence <- function(k, g) {
  j <- slots(multi, g)
  p <- multi$pstate[j, k + 1]
  if (jackknife) return(with_limits(p, std_err("std.err", k + 1, g), multi$lower[j, k + 1], multi$upper[j, k + 1]))
#% if analysis.delayed
  # cuminc has no delayed entry, so Aalen's variance is written out from its definition.
  n <- multi$n.risk[j, 1]
  s <- multi$pstate[j, 1]
  step <- function(d) ifelse(d > 0, (c(1, head(s, -1)) / n)^2 * d * ifelse(d > 1, (n - d) / (n - 1), 1), 0)
  cause <- step(multi$n.event[j, k + 1])
  others <- step(rowSums(multi$n.event[j, -(k + 1), drop = FALSE]))
  with_limits(p, sqrt(vapply(seq_along(j), function(t) {
    later <- ifelse(s > 0, (p[t] - p) / s, 0)
    sum((cause * (1 - later)^2 + others * later^2)[1:t])
  }, 0)))
#% else
  curve <- fit[[paste(g, k)]]
  if (is.null(curve)) curve <- list(time = 0, est = 0, var = 0)
  step <- pmax(findInterval(multi$time[j], curve$time), 1)
  # cuminc's variance is a difference, whose rounding error the square root would magnify.
  with_limits(curve$est[step], sqrt(ifelse(curve$var[step] > 1e-15 * max(curve$var), curve$var[step], 0)))
#% endif
}
curves <- function(times) by_group(seq_along(causes), function(k, g) {
  j <- slots(multi, g)
  rows <- as.integer(groups) == g
  n_risk <- if (is.null(times)) multi$n.risk[j, 1] else at_risk(rows, times)
  if (is.null(times)) times <- multi$time[j]
  step <- findInterval(times, multi$time[j])
  before <- if ({{ conf_type }} == "none") NA else 0
  one <- if (ncol(y) == 2) Surv(ends, status == k) else Surv(starts, ends, status == k)
  km <- survfit(one[rows] ~ 1, weights = w[rows], timefix = FALSE, se.fit = FALSE)
  data.frame(cause = causes[k], time = times, n_risk, n_event = since(multi$n.event[j, k + 1], step),
             n_censor = since(multi$n.censor[j, 1], step), rbind(c(0, 0, before, before), incidence(k, g))[step + 1, ],
             one_minus_km = 1 - c(1, km$surv)[findInterval(times, km$time) + 1])
})
result <- list(curve = curves(NULL), rows = rows_used(nrow(y)))
#% if times is not none
result$at <- curves(sort(unique({{ times }})))
#% endif
result$versus <- result[[{{ "curve" if times is none else "at" }}]][c("group", "cause", "time", "estimate", "one_minus_km")]
result$versus$overstatement <- with(result$versus, one_minus_km - estimate)
for (name in intersect(c("curve", "at"), names(result))) result[[name]]$one_minus_km <- NULL
result$time_lost <- time_in(seq_along(causes) + 1, 1, {{ tau }})
names(result$time_lost)[2] <- "cause"
result
