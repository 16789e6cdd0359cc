# The Brier score and the time error, written out from their definitions. Tied events come before censorings.
time <- y[, "time"]
failed <- y[, "status"] == 1
life <- survfit(y ~ 1, weights = w, se.fit = FALSE, timefix = FALSE)
followed <- c(1, cumprod(ifelse(life$n.censor > 0, 1 - life$n.censor / (life$n.risk - life$n.event), 1)))
followed_before <- function(t) followed[findInterval(t, life$time, left.open = TRUE) + 1]
mean_loss <- function(loss, known) {
  share <- ifelse(w > 0, known * w, 0)
  share <- share / sum(share)
  list(estimate = sum(share * loss), influence = share * (loss - sum(share * loss)))
}
event_times <- function() {
  times <- life$time[life$n.event > 0]
  if (length(times) <= 500) times else times[1 + round(seq(0, length(times) - 1, length.out = 100))]
}
brier_of <- function(survival, times) {
  delay <- min(diff(life$time), Inf) / 2
  losses <- lapply(seq_along(times), function(k) {
    over <- failed & time <= times[k]
    still <- ifelse(time + delay > times[k], 1 / followed[findInterval(times[k], life$time + delay) + 1], 0)
    mean_loss((survival[, k] - !over)^2, ifelse(over, 1 / followed_before(time), still))
  })
  share <- if (length(times) == 1) 1 else (c(diff(times), 0) + c(0, diff(times))) / (2 * diff(range(times)))
  score <- sapply(losses, `[[`, "estimate")
  list(score = score, estimate = sum(share * score), influence = c(sapply(losses, `[[`, "influence") %*% share))
}
time_error_of <- function(predicted, horizon) {
  if (is.null(horizon)) horizon <- if (all(failed) && all(is.finite(predicted))) Inf else max(time[failed & w > 0])
  known <- ifelse(failed | time >= horizon, 1 / followed_before(pmin(time, horizon)), 0)
  error <- pmin(predicted, horizon, na.rm = TRUE) - pmin(time, horizon)
  c(mean_loss(abs(error), known), rmse = sqrt(mean_loss(error^2, known)$estimate), horizon = horizon)
}
