frame <- model.frame(formula, d{{ given("weights", "cluster", "id") }}{% if "cluster(" in formula %}, cluster = .cluster{% endif %})
groups <- groups_of(formula, frame)
y <- aeqSurv(model.response(frame))
w <- if (is.null(model.weights(frame))) rep(1, nrow(y)) else model.weights(frame)
#% if weights
if (all(w == 0)) stop("Not run in R: every weight is 0")
#% endif
limit <- function(x, n) if (is.null(x)) rep(NA, n) else c(t(x))
#% if probs is defined
probs <- {{ probs }}
#% endif
read <- function(fit, labels) {
  life_table <- function(s) {
    group <- labels[if (is.null(s$strata)) rep(1, length(s$time)) else as.integer(s$strata)]
    data.frame(group, time = s$time, n_risk = s$n.risk, n_event = s$n.event, n_censor = s$n.censor, values(s))
  }
  tables <- list(curve = life_table(summary(fit, censored = TRUE, rmean = "none")))
#% if times is not none
  tables$at <- life_table(summary(fit, times = sort(unique({{ times }})), extend = TRUE, rmean = "none"))
#% endif
#% if probs is defined
  q <- quietly(quantile(fit, probs))
  if (!is.list(q)) q <- list(quantile = q)
  size <- length(q$quantile)
  tables$quantile <- data.frame(group = rep(labels, each = length(probs)), prob = probs, estimate = c(t(q$quantile)),
                                lower = limit(q$lower, size), upper = limit(q$upper, size))
#% endif
  if (!is.null(fit$as_printed)) tables$as_printed <- data.frame(group = labels, fit$as_printed)
  tables
}
#% if id and analysis.delayed
# With id, one call for several groups can lose events (known difference lost-events), so each gets its own call.
# What the one call warns of comes from that fault, so only the warnings of these calls count.
subject <- frame[["(id)"]]
#% include "_units.R"
result <- do.call(Map, c(rbind, lapply(levels(groups), function(g) {
  own <- data.frame(w, subject, unit)[groups == g, ]
  call <- fit$call
  call[c("formula", "data", "weights", "id", "robust")] <- list(y[groups == g] ~ 1, quote(own), quote(w), quote(subject), robust)
  call$cluster <- if (robust) quote(unit)
  fit <- quietly(eval(call))
#% if weights
  # With id, the robust variance can go wrong in weighted clusters (known difference weighted-clusters). So it
  # is taken from the same call without id, and also compared as it is.
  with_id <- read(mend(fit), g)$curve[c("group", "time", "std_err")]
  gap <- 0
  if (robust) {
    without <- quietly(eval(replace(call, "id", NULL)))
    if (length(omitted <- setdiff(without$time, fit$time))) {
      # Subjects of weight 0 that end at the times which the table leaves out must account for all of the difference.
      rows <- rbind(y[groups == g][, 1:3], cbind(min(y[, 1]), omitted, 0))
      further <- function(x) c(match(x, x), nrow(own) + seq_along(omitted))
      own <- data.frame(w = c(own$w, 0 * omitted), subject = further(own$subject), unit = further(own$unit))
      restored <- quietly(eval(replace(call, "formula", list(Surv(rows[, 1], rows[, 2], rows[, 3]) ~ 1))))
      gap <- max(0, abs(c(restored$std.err - without$std.err, restored$std.chaz - without$std.chaz)), na.rm = TRUE)
    }
    parts <- intersect(c("std.err", "std.chaz", "lower", "upper"), names(fit))
    fit[parts] <- lapply(unclass(without)[parts], `[`, match(fit$time, without$time))
  }
  c(read(mend(fit), g), list(with_id = with_id, times_restored = data.frame(group = g, gap)))
#% else
  read(mend(fit), g)
#% endif
})))
result$one_call <- list(group = levels(groups), n_event = rbind(summary(fit, rmean = "none")$table)[, "events"],
                        n_times = if (is.null(fit$strata)) length(fit$time) else fit$strata)
#% else
result <- read(mend(fit), levels(groups))
#% endif
#% if times is not none and analysis.delayed
count <- function(group, time) sum(w[groups == group & y[, 1] < time & time <= y[, 2]])
result$at_risk <- with(result$at, list(group = group, time = time, n_risk = mapply(count, group, time)))
#% endif
result$rows <- rows_used(sum(fit$n))
