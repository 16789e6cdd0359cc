# Predictions for the first, middle and last rows, by the delta method. An infinite coefficient leaves none to compare.
error <- errors[[dist]]
position <- as.integer(rownames(frame)) - 1
chosen <- unique(c(1, (n + 1) %/% 2, n))
predicted <- function(f, key = list(), transform = log_band) {
  i <- rep(chosen, each = max(lengths(key), 1))
  key <- lapply(key, rep, length(chosen))
  slopes <- derivatives(function(eta, s, q) do.call(f, c(list(eta, s, q), key)), (eta + shift)[i], s, q, dist == "gengamma", 0.05)
  gradient <- spread(design[i, , drop = FALSE], slopes, c("dg", "ds", "dq"), dist)
  c(list(row = position[i]), key, transform(slopes[, "g"], sqrt(pmax(rowSums(gradient %*% inner * gradient), 0))))
}
times <- {{ times }}
if (is.null(times)) times <- sort(time)[unique(ceiling(n * c(0.25, 0.5, 0.75)))] |> unique()
log_cumulative <- function(eta, s, q, time) { # far in the left tail it is the log probability, which does not underflow
  z <- (log(time) - eta) / exp(s)
  if (dist %in% c("exponential", "weibull")) return(z)
  ifelse((left <- error$p(z, q, TRUE)) < -40, left, log(-error$p(z, q, FALSE)))
}
# Far in the right tail, the log density and the log survival nearly cancel. Their ratio is then a continued fraction.
log_hazard <- function(z, q) {
  if (dist %in% c("exponential", "weibull")) return(z)
  if (dist == "loglogistic") return(plogis(z, log.p = TRUE))
  plain <- error$d(z, q) - error$p(z, q, FALSE)
  if (dist == "gengamma") {
    k <- 1 / q^2
    u <- k * exp(q * z)
    fraction <- Reduce(function(tail, j) u + 2 * j - 1 - k - j * (j - k) / tail, 30:1, u)
    return(ifelse(q > 0 & u > 2 * k + 100, log(abs(q * fraction)), plain))
  }
  ifelse(z > 8, log(abs(Reduce(function(tail, k) z + k / tail, 30:1, z))), plain)
}
curves <- list(
  linear = predicted(function(eta, s, q) eta, transform = band),
  quantile = predicted(function(eta, s, q, prob) eta + exp(s) * error$q(prob, q), list(prob = {{ probs }})),
  cumulative_hazard = predicted(log_cumulative, list(time = times)),
  hazard = predicted(function(eta, s, q, time) {
    time[time == 0] <- 1  # which serves for a constant hazard
    log_hazard((log(time) - eta) / exp(s), q) - s - log(time)
  }, list(time = times))
)
# At time 0 the hazard is a limit. The left tail of W falls as exp(rate w), so the hazard goes as t^(rate / sigma - 1).
power <- switch(dist, lognormal = Inf, gengamma = if (q > 0) 1 / q else Inf, 1) / exp(s) - 1
at_zero <- function(curve, values) c(curve[1:2], Map(replace, curve[-(1:2)], list(curve$time == 0), values))
curves$cumulative_hazard <- at_zero(curves$cumulative_hazard, 0)
for (name in c("cumulative_hazard", "hazard")) { # an estimate that underflows has no interval
  curves[[name]][-(1:2)] <- lapply(curves[[name]][-(1:2)], replace, which(curves[[name]]$estimate == 0), 0)
}
if (power != 0) curves$hazard <- at_zero(curves$hazard, c(0^power, NA, NA, NA))
# predict and residuals multiply the covariance by the columns as they are, which cancels if it is nearly singular.
steady <- !all(unusable) && isTRUE(all(diag(v)[!unusable] > 0)) && min(eigen(cov2cor(v[!unusable, !unusable, drop = FALSE]))$values) > 1e-5
if (direct && steady && (trusted || !robust) && p == ncol(x) && all(shift == 0)) {
  # predict forms a matrix of rows by rows, so it sees only the chosen ones.
  few <- modifyList(reference, list(x = reference$x[chosen, , drop = FALSE], linear.predictors = reference$linear.predictors[chosen]))
  linear <- predict(few, type = "lp", se.fit = TRUE)
  curves$linear[-1] <- band(linear$fit, linear$se.fit)
  quantiles <- lapply(predict(few, type = "uquantile", p = {{ probs }}, se.fit = TRUE), function(m) c(t(matrix(m, length(chosen)))))
  curves$quantile[-(1:2)] <- log_band(quantiles$fit, quantiles$se.fit)
}
curves$survival <- with(curves$cumulative_hazard, list(
  row = row, time = time, estimate = exp(-estimate), std_err = exp(-estimate) * std_err, lower = exp(-upper), upper = exp(-lower)
))
curves$incidence <- with(curves$cumulative_hazard, list(
  row = row, time = time, estimate = -expm1(-estimate), std_err = exp(-estimate) * std_err, lower = -expm1(-lower), upper = -expm1(-upper)
))

# log E exp(sigma W) and its derivatives in log sigma and Q, from the gamma function.
sigma <- exp(s)
moment <- switch(dist,
  exponential = , weibull = c(lgamma(1 + sigma), sigma * digamma(1 + sigma)),
  lognormal = c(sigma^2 / 2, sigma^2),
  loglogistic = if (sigma < 1) c(lbeta(1 + sigma, 1 - sigma), sigma * (digamma(1 + sigma) - digamma(1 - sigma))),
  gengamma = if (1 + sigma * q > 0) {
    with_shape <- function(q) {
      k <- 1 / q^2
      a <- sigma / q
      ratio <- if (a > 0) lgamma(a) - lbeta(k, a) else lbeta(k + a, -a) - lgamma(-a)
      slope <- digamma(k + a) - log(k)
      c(ratio - a * log(k), a * slope, (2 * a - a * slope - 2 * k * (digamma(k + a) - digamma(k))) / q)
    }
    near <- stencil(q, 0.1 / max(1, sigma), 12) # the last of those cancels as Q nears 0
    c(with_shape(q)[1:2], if (abs(q) * max(1, sigma) > 0.03) with_shape(q)[3] else sum(sapply(near$q, with_shape)[1, ] * near$first))
  }
)
if (is.null(moment)) moment <- c(Inf, NA, NA)
gradient <- cbind(design[chosen, , drop = FALSE], outer(rep(1, length(chosen)), moment[1 + seq_along(extra_names(dist))]))
curves$mean <- c(list(row = position[chosen]), log_band((eta + shift)[chosen] + moment[1], sqrt(rowSums(gradient %*% inner * gradient))))
tables <- c(tables, if (any(infinite)) lapply(curves, lapply, head, 0) else curves)
