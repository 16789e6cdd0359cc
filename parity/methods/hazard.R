formula <- {{ formula }}
frame <- model.frame(formula, d)
groups <- groups_of(formula, frame)
y <- aeqSurv(model.response(frame))
z <- qnorm((1 + {{ conf_level }}) / 2)
smooth <- function(group) {
  own <- y[groups == group]
  time <- own[, ncol(y) - 1]
  status <- own[, "status"]
  fit <- survfit(own ~ 1, ctype = {{ 2 if ties == "efron" else 1 }}, timefix = FALSE)
#% if min_time is none
  begin <- if (ncol(y) == 3) min(own[, 1]) else 0
#% else
  begin <- {{ min_time }}
#% endif
#% if max_time is none
  # The default range and bandwidth are tausurv's rules, written out.
  j <- max(0, which(fit$n.risk >= 10))
  end <- if (max(fit$n.risk) < 20 || j == length(fit$time)) max(time) else approx(fit$n.risk[j + 0:1], fit$time[j + 0:1], 10)$y
#% else
  end <- min({{ max_time }}, max(time))
  if (end < {{ max_time }}) warning("max_time is past the follow-up.")
#% endif
  if (end <= begin) stop("The hazard has no range.")
#% if bandwidth is none
  events <- time[status == 1 & time >= begin & time <= end]
  distinct <- sort(unique(events))
  b <- min(if (length(distinct) > 1) max(2.34 * sd(events) * length(events)^-0.2, 2 * mean(diff(distinct))), (end - begin) / 2)
#% else
  b <- {{ bandwidth }}
#% endif
  grid <- seq(begin, end, length.out = {{ points }})

  # muhaz has no standard error, so this is the definition, on survfit's steps.
  steps <- diff(c(0, fit$cumhaz))
  spread <- diff(c(0, fit$std.chaz^2))
  sums <- sapply(grid, function(t) {
    left <- {{ boundary != "none" }} && t < begin + b
    right <- {{ boundary == "both" }} && !left && t > end - b
    q <- (if (left) t - begin else if (right) end - t else b) / b
    x <- (if (right) -1 else 1) * (t - fit$time) / b
    inside <- fit$time >= (if (left) begin else t - b) & fit$time <= (if (right) end else t + b)
    shape <- inside * (1 + x) * (x * (1 - 2 * q) + (3 * q^2 - 2 * q + 1) / 2)
    k <- 12 / (1 + q)^4 * shape / b
    c(sum(k * steps), sum(k^2 * spread) * any(abs(shape[steps > 0]) > sqrt(.Machine$double.eps)))
  })
#% if ties == "efron" and not analysis.delayed
  # muhaz takes tied rows in the order given, so events go before censorings, as in every other estimator. It would also
  # extrapolate its boundary kernel to events before min.time, so it does not get those.
  rows <- Filter(function(i) time[i] >= begin || {{ boundary == "none" }}, order(time, -status))
  estimate <- suppressWarnings(muhaz::muhaz(time[rows], status[rows], min.time = begin, max.time = end, bw.method = "global",
                                            bw.grid = b, bw.pilot = b, b.cor = {{ boundary }}, n.est.grid = {{ points }}))$haz.est
#% else
  estimate <- pmax(sums[1, ], 0)
#% endif
  se <- sqrt(sums[2, ])
  centre <- pmax(estimate, se)
  width <- ifelse(se > 0, z * se, NA)
  list(
    curve = data.frame(group, time = grid, estimate, std_err = se,
                       lower = estimate * exp(-width / estimate), upper = centre * exp(width / centre)),
    settings = data.frame(group, bandwidth = b, min_time = begin, max_time = end)
  )
}
c(do.call(Map, c(rbind, lapply(levels(groups), smooth))), list(rows = rows_used(nrow(y))))
