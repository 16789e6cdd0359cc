
# The Brier score and the time error, written out from their definitions. Tied events come before censorings.
if (ncol(y) == 3) stop("These scores need one row per subject, followed from time 0.")
time <- y[, "time"]
failed <- y[, "status"] == 1
life <- survfit(y ~ 1, weights = w, se.fit = FALSE, timefix = FALSE)
exits <- rowsum(cbind(w * failed, w * !failed), match(time, life$time))
later <- c(rev(cumsum(rev(rowSums(exits))))[-1], 0)
followed <- c(1, cumprod(ifelse(exits[, 2] > 0, later / (later + exits[, 2]), 1)))
followed_before <- function(t) followed[findInterval(t, life$time, left.open = TRUE) + 1]
# A column of losses for each time.
mean_loss <- function(loss, known) {
  share <- matrix(replace(known * w, w == 0, 0), length(w))
  if (any(colSums(share) == 0)) stop("Nobody's state is known that late.")
  share <- share / rep(colSums(share), each = length(w))
  estimate <- colSums(share * loss)
  list(estimate = estimate, influence = share * (loss - rep(estimate, each = length(w))))
}
event_times <- function() {
  times <- life$time[life$n.event > 0]
  if (!length(times)) stop("There are no events.")
  if (length(times) <= 500) times else times[1 + round(seq(0, length(times) - 1, length.out = 100))]
}
brier_of <- function(survival, times) {
  delay <- min(diff(life$time), Inf) / 2
  inverse <- function(g) ifelse(g > 0, 1 / g, 0)
  over <- failed & outer(time, times, "<=")
  still <- !over & outer(time + delay, times, ">")
  known <- over * inverse(followed_before(time)) + still * rep(inverse(followed[findInterval(times, life$time + delay) + 1]), each = length(w))
  losses <- mean_loss((survival - !over)^2, known)
  share <- if (length(times) == 1) 1 else (c(diff(times), 0) + c(0, diff(times))) / (2 * diff(range(times)))
  list(score = losses$estimate, estimate = sum(share * losses$estimate), influence = c(losses$influence %*% share))
}
time_error_of <- function(predicted, horizon) {
  if (isTRUE(horizon <= 0)) stop("The horizon must be positive.")
  last <- max(time[w > 0])
  if (is.null(horizon)) {
    horizon <- if (all(failed | w == 0) && all(is.finite(predicted))) Inf else max(event_times())
  } else if (horizon > last && any(!failed & time == last & w > 0)) {
    horizon <- if (horizon - last <= 2^-26 * max(1, horizon)) last else stop("The horizon is past the follow-up.")
  }
  known <- ifelse(failed | time >= horizon, 1 / followed_before(pmin(time, horizon)), 0)
  error <- pmin(predicted, horizon, na.rm = TRUE) - pmin(time, horizon)
  c(mean_loss(abs(error), known), rmse = sqrt(mean_loss(error^2, known)$estimate), horizon = horizon)
}
