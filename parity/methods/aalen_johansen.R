formula <- {{ formula }}
# Read the response as a time and a status in which 0 is censored. Unlike survival, cmprsk does not merge near ties.
response <- function(time, event) {
  if (is.character(event)) stop("the status is text")
  codes <- levels(as.factor(event))
  censored <- if (is.logical(event)) "FALSE" else if (anyNA(suppressWarnings(as.numeric(codes)))) codes[1] else "0"
  Surv(time, factor(event, union(censored, codes)))
}
formula[[2]][[1]] <- quote(response)
frame <- model.frame(formula, d)
y <- aeqSurv(model.response(frame))
groups <- groups_of(formula, frame)
causes <- attr(y, "states")
fit <- cmprsk::cuminc(y[, "time"], y[, "status"], as.integer(groups))

limit <- function(p, se, side) normal_limit(p, se, side, {{ conf_type }}, {{ conf_level }})
curves <- function(times) do.call(rbind, lapply(seq_len(nlevels(groups)), function(g) {
  own <- y[as.integer(groups) == g]
  do.call(rbind, lapply(seq_along(causes), function(k) {
    counts <- function(status) {
      one <- survfit(Surv(own[, "time"], own[, "status"] == status) ~ 1, timefix = FALSE, se.fit = FALSE)
      if (is.null(times)) one else summary(one, times = times, extend = TRUE)
    }
    s <- counts(k)
    curve <- fit[[paste(g, k)]]
    if (is.null(curve)) curve <- list(time = 0, est = 0, var = 0)
    step <- pmax(findInterval(s$time, curve$time), 1)
    p <- pmin(curve$est[step], 1)
    se <- sqrt(pmax(curve$var[step], 0))
    before <- s$time < min(own[, "time"]) & {{ conf_type }} != "none"
    data.frame(group = levels(groups)[g], cause = causes[k], time = s$time, n_risk = s$n.risk, n_event = s$n.event,
               n_censor = counts(0)$n.event, estimate = p, std_err = se,
               lower = ifelse(before, 0, limit(p, se, -1)), upper = ifelse(before, 0, limit(p, se, 1)))
  }))
}))
result <- list(curve = curves(NULL), rows = rows_used(nrow(y)))
#% if times is not none
result$at <- curves(sort(unique({{ times }})))
#% endif
result
