# The model frame. Times are logarithms, less the offset, and an open end is infinite.
model <- terms({{ formula }}, data = d, specials = c("cluster", "strata"))
if (length(attr(model, "specials")$strata)) stop("Not run in R: this comparison does not cover a scale for each stratum.")
frame <- model.frame(model, d{{ given("weights", "cluster") }})
clustering <- untangle.specials(model, "cluster")
unit <- if (length(clustering$vars)) frame[[clustering$vars]] else frame[["(cluster)"]]
if (length(clustering$vars)) model <- model[-clustering$terms]
robust <- {{ robust }}
if (is.null(robust)) robust <- !is.null(unit)
x <- model.matrix(model, frame)
y <- model.response(frame)
n <- nrow(x)
w <- if (is.null(model.weights(frame))) rep(1, n) else model.weights(frame)
shift <- if (is.null(model.offset(frame))) rep(0, n) else model.offset(frame)
delayed <- attr(y, "type") == "counting"
status <- if (attr(y, "type") == "left") 2 - y[, 2] else y[, ncol(y)]
time <- y[, 1 + delayed]
entry <- suppressWarnings(log(if (delayed) y[, 1] else rep(0, n))) - shift
low <- ifelse(status == 2, -Inf, log(time)) - shift
high <- ifelse(status == 0, Inf, log(ifelse(status == 3, y[, 2], time))) - shift
opens <- which(status == 3 & time == 0)
status[opens] <- 2
time[opens] <- y[opens, 2]
if (any(time <= 0, w <= 0, !is.finite(x), is.na(entry))) {
  if (!delayed) survreg({{ formula }}, data = d{{ given("weights") }})  # for its own refusal
  stop("Not run in R: times and weights must be positive, and covariates finite.")
}
if (all(status == 0) || all(status == 2)) stop("Not run in R: every time is censored on the same side.")
if (robust && delayed && is.null(unit)) stop("Not run in R: a robust variance of (start, stop] rows needs clusters.")
if (robust && (n == 1 || length(unique(unit)) == 1)) stop("Not run in R: a robust variance needs more than one cluster.")

intercept <- attr(model, "intercept") == 1
centre <- if (intercept) c(0, apply(x, 2, median)[-1]) else rep(0, ncol(x))
z <- sweep(x, 2, centre)
reach <- pmax(apply(abs(z), 2, max), 1e-300)
z <- sweep(z, 2, reach, "/")
kept <- with(qr(z, tol = 1e-6), sort(pivot[seq_len(rank)]))

# The error W of log T = eta + sigma W: its log density, log tail areas and quantiles, by R's distribution functions.
extreme <- list(d = function(z, q) dweibull(exp(z), 1, log = TRUE) + z, q = function(p, q) log(qweibull(p, 1)),
                p = function(z, q, lower) pweibull(exp(z), 1, lower.tail = lower, log.p = TRUE))
symmetric <- function(d, p, quantile) {
  list(d = function(z, q) d(z, log = TRUE), q = function(p, q) quantile(p),
       p = function(z, q, lower) p(z, lower.tail = lower, log.p = TRUE))
}
errors <- list(
  exponential = extreme, weibull = extreme,
  lognormal = symmetric(dnorm, pnorm, qnorm), loglogistic = symmetric(dlogis, plogis, qlogis),
  gengamma = list(
    # dgengamma loses digits near Q = 0, and dgamma does not.
    d = function(z, q) {
      if (q == 0 || abs(q) > 0.1) return(flexsurv::dgengamma(exp(z), 0, 1, q, log = TRUE) + z)
      dgamma(exp(q * z) / q^2, 1 / q^2, log = TRUE) + q * z - log(abs(q))
    },
    p = function(z, q, lower) {
      value <- flexsurv::pgengamma(exp(z), 0, 1, q, lower.tail = lower, log.p = TRUE)
      # Where its gamma variate underflows, the first term of the incomplete gamma series is exact.
      far <- which(q * z < -600 & is.finite(z))
      small <- (q * z[far] - log(q^2)) / q^2 - lgamma(1 + 1 / q^2)
      replace(value, far, if (lower == (q > 0)) small else log(-expm1(small)))
    },
    q = function(p, q) log(flexsurv::qgengamma(p, 0, 1, q))
  )
)
extra_names <- function(dist) c("Log(scale)", "Q")[seq_len(switch(dist, exponential = 0, gengamma = 2, 1))]

# Each row's log-likelihood as a log time, where s is log sigma.
rows_with <- lapply(c(censored = 0, event = 1, left = 2, interval = 3), function(code) which(status == code))
late <- which(entry > -Inf)
row_loglik <- function(dist, eta, s, q) {
  error <- errors[[dist]]
  at <- function(end, i) (end[i] - eta[i]) / exp(s)
  value <- numeric(n)
  if (length(i <- rows_with$event)) value[i] <- error$d(at(low, i), q) - s
  if (length(i <- rows_with$censored)) value[i] <- error$p(at(low, i), q, FALSE)
  if (length(i <- rows_with$left)) value[i] <- error$p(at(high, i), q, TRUE)
  between <- function(near, far) near + log(-expm1(far - near))
  upper <- with(rows_with, at(low, interval) + at(high, interval) > 0)
  if (length(i <- rows_with$interval[which(upper)])) value[i] <- between(error$p(at(low, i), q, FALSE), error$p(at(high, i), q, FALSE))
  if (length(i <- rows_with$interval[which(!upper)])) value[i] <- between(error$p(at(high, i), q, TRUE), error$p(at(low, i), q, TRUE))
  if (length(late)) value[late] <- value[late] - error$p(at(entry, late), q, FALSE)
  value
}

#% include "_aft_derivatives.R"

# A row for each subject: the design times one column of derivatives, then the columns for log sigma and Q.
spread <- function(design, table, columns, dist) {
  cbind(design * table[, columns[1]], table[, columns[1 + seq_along(extra_names(dist))], drop = FALSE])
}

# Newton's method on that likelihood, from theta = (coefficients of the design, log sigma, Q).
# Rough derivatives, good to about eight digits, serve on the way up, and where only the likelihood's height is wanted.
climb <- function(dist, design, theta, hold_q = FALSE, rough = hold_q) {
  p <- ncol(design)
  parts <- function(theta) list(drop(design %*% theta[seq_len(p)]), c(theta, 0)[p + 1], c(theta, 0, 0)[p + 2])
  f <- function(eta, s, q) row_loglik(dist, eta, s, q)
  total <- function(theta) sum(w * suppressWarnings(do.call(f, parts(theta)))) - sum((w * log(time))[status == 1])
  found <- list(converged = FALSE, loglik = total(theta))
  last_gain <- Inf
  for (iteration in seq_len(if (is.finite(found$loglik)) 100 else 0)) {
    fine <- !rough && (iteration == 1 || last_gain < 1e-3)
    table <- suppressWarnings(if (dist != "gengamma") do.call(symbolic, c(dist, parts(theta)[1:2])) else
      if (hold_q) do.call(given_q, parts(theta)) else do.call(with_q, c(parts(theta), fine)))
    if (is.null(table)) table <- do.call(derivatives, c(f, parts(theta), FALSE, if (!fine) c(0.005, 2)))
    if (hold_q) table <- cbind(table, dq = 0, dqg = 0, dsq = 0, ddq = 0)
    lines <- list(c("ddg", "dsg", "dqg"), c("dsg", "dds", "dsq"), c("dqg", "dsq", "ddq"))
    information <- -crossprod(design, w * spread(design, table, lines[[1]], dist))
    for (k in seq_along(extra_names(dist))) {
      information <- rbind(information, -colSums(w * spread(design, table, lines[[k + 1]], dist)))
    }
    score <- colSums(w * spread(design, table, c("dg", "ds", "dq"), dist))
    if (!all(is.finite(information), is.finite(score))) break
    if (hold_q) information[p + 2, p + 2] <- 1
    size <- c(rep(exp(parts(theta)[[2]]), p), rep(1, length(theta) - p))
    shape <- eigen(information * outer(size, size), symmetric = TRUE)
    variance <- outer(size, size) * shape$vectors %*% (t(shape$vectors) / pmax(abs(shape$values), 1e-200))
    step <- drop(variance %*% score)
    gain <- sum(step * score) / mean(w)
    if (iteration == 1) first_gain <- gain
    running <- any(abs(step / size) > 1e-3)
    if (if (running) gain < 1e-11 else gain < (if (hold_q) 1e-7 else if (rough) 1e-13 else 1e-22 * fine) || last_gain < min(1e-13, 100 * gain)) {
      inside <- min(shape$values) > 0 && all(abs(step[-seq_len(p)]) <= 1e-3)
      return(list(converged = inside, loglik = found$loglik, theta = theta + step * !running,
                  variance = variance, step = step, table = table, first_gain = first_gain, running = running))
    }
    step <- step * min(1, (1 + iteration) / max(abs(step / size)))
    for (halving in 0:30) {
      if (rose <- isTRUE((trial <- total(theta + step / 2^halving)) >= found$loglik - 1e-12 * sum(w))) break
    }
    if (!rose || !is.finite(trial)) break
    theta <- theta + step / 2^halving
    found$loglik <- trial
    last_gain <- gain
  }
  found
}

# Where Q is poorly determined, its profile likelihood may rise again beyond a dip.
highest <- function(design, fit, rough = FALSE) {
  k <- ncol(design) + 2
  if (!fit$converged || fit$variance[k, k] < 0.3^2) return(fit)
  peak <- fit$theta
  for (side in c(-1, 1)) {
    theta <- peak
    for (distance in 2^(0:5)) {
      profile <- climb("gengamma", design, replace(theta, k, peak[k] + side * distance), hold_q = TRUE)
      if (!profile$converged || profile$loglik < fit$loglik - 3 * mean(w)) break
      theta <- profile$theta
      if (profile$loglik > fit$loglik + 1e-6) {
        higher <- climb("gengamma", design, theta, rough = rough)
        if (higher$converged) fit <- higher else fit$surpassed <- TRUE
        break
      }
    }
  }
  fit
}

quietly <- function(code) tryCatch(suppressWarnings(suppressMessages(code)), error = function(e) NULL)
full_precision <- survreg.control(rel.tolerance = 1e-13, maxiter = 100)
ends <- Surv(ifelse(is.finite(low), exp(low), NA), ifelse(is.finite(high), exp(high), NA), type = "interval2")

# With delayed entry a log-logistic likelihood can have several peaks. So a flat one is tried against climbs from
# starts around least squares. The highest peak is kept, even if a ridge is higher.
scattered <- function(design, fit, start, rough) {
  p <- ncol(design)
  if (fit$converged && max(diag(fit$variance)[seq_len(p)]) < (0.2 * exp(fit$theta[p + 1]))^2) return(fit)
  spread <- max(sd(residuals(start)), 1e-3)
  top <- fit$loglik
  for (k in 1:32) {
    away <- qnorm((k * sqrt(seq_len(p + 1) + pi)) %% 1) * (1 + k / 6)
    other <- climb("loglogistic", design, c(coef(start) + spread * away[-1], log(spread) + away[1] / 6), rough = rough)
    top <- max(top, other$loglik, na.rm = TRUE)
    if (other$converged && !other$running && other$loglik > fit$loglik + 1e-6) fit <- other
  }
  c(fit, surpassed = fit$converged && !fit$running && top > fit$loglik + 1e-6)
}

# The maximum for a family and a design. survreg gives the start, but knows neither delayed entry nor Q.
maximum <- function(dist, design, rough = FALSE) {
  if (dist == "gengamma") {
    inner <- lapply(c("lognormal", "weibull"), maximum, design, rough = TRUE)
    best <- which.max(sapply(inner, function(fit) if (fit$converged) fit$loglik else -Inf))
    if (!inner[[best]]$converged) return(inner[[best]])
    return(highest(design, climb(dist, design, c(inner[[best]]$theta, best - 1), rough = rough), rough))
  }
  scaled <- dist != "exponential"
  start <- quietly(survreg(ends ~ design - 1, weights = w, dist = dist, control = full_precision))
  fit <- if (length(start) && !anyNA(coef(start))) climb(dist, design, c(coef(start), if (scaled) log(start$scale)), rough = rough)
  several <- dist == "loglogistic" && length(late)
  if (isTRUE(fit$converged) && !several) return(fit)
  start <- lm.wfit(design, log(time) - shift, w)
  if (!isTRUE(fit$converged)) {
    fit <- climb(dist, design, c(coef(start), if (scaled) log(max(abs(residuals(start)), 1e-3))), rough = rough)
  }
  if (several) scattered(design, fit, start, rough) else fit
}
