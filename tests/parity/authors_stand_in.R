# A stand-in for the authors' Re.r, written for these tests. It has the same interface, and none of their code.
# Like theirs, it has wrong default weights for (start, stop] rows, and the wrong hazard for a Weibull fit.
re <- function(fit, Gmat = NULL) {
  y <- do.call(Surv, unname(as.list(as.data.frame(unclass(fit$y))))) # aareg keeps a plain matrix
  stop <- y[, ncol(y) - 1]
  start <- if (ncol(y) == 3) y[, 1] else -Inf
  times <- sort(unique(stop[y[, ncol(y)] == 1]))
  if (is.null(Gmat)) {
    km <- summary(survfit(y ~ 1), times)
    Gmat <- if (any(start > 0)) rep(1, length(times)) else km$n.risk / (nrow(y) * c(1, head(km$surv, -1)))
  }
  if (!is.matrix(Gmat)) Gmat <- matrix(Gmat, nrow(y), length(times), byrow = TRUE)
  eta <- fit$linear.predictors * if (inherits(fit, "survreg")) -1 else 1
  cumulative <- function(t) -pnorm((log(t) + eta) / fit$scale, lower.tail = FALSE, log.p = TRUE)
  terms <- sapply(seq_along(times), function(j) {
    risk <- start < times[j] & times[j] <= stop
    ends <- stop[risk] == times[j]
    fails <- ends & y[risk, ncol(y)] == 1
    G <- Gmat[risk, j]
    score <- if (inherits(fit, "aareg")) fit$x %*% colSums(fit$coefficient[fit$times == times[j], -1, drop = FALSE]) else eta
    rho <- 0.5 + (rank(-score[risk]) - 0.5) / G
    a <- (mean(rho) - rho) / G
    b <- (mean(rho) - 0.5 - sum(0.5 / G[ends])) / G
    rate <- switch(class(fit)[1], coxph = proportions(exp(eta[risk])), aareg = NA,
                   survreg = (cumulative(times[j]) - cumulative(c(0, times)[j]))[risk])
    c(sum(a[fails]), sum(b[fails]), colSums(rate * cbind(a, b, a^2, a * b, b^2)))
  })
  s <- unname(rowSums(terms))
  error <- function(n, d) sqrt(s[5] / d^2 - 2 * s[6] * n / d^3 + s[7] * n^2 / d^4)
  out <- list(Re = s[1] / s[2], se = error(s[3], s[4]), sen0 = error(s[1], s[2]), C = (s[1] / s[2] + 1) / 2,
              times = times, terms = terms)
  if (inherits(fit, "coxph")) {
    late <- eta[stop > max(times)]
    out$nd <- length(late)
    if (out$nd) out$Re.imp <- (s[1] + sum(tanh(dist(late) / 2)) / 2) / (s[2] + choose(out$nd, 2) / 2)
    if (ncol(y) == 2) out$Re.fix <- mean(tanh(dist(eta) / 2))
  }
  structure(out, class = "re")
}

summary.re <- function(object, band, ...) {
  window <- function(k) c(stats::filter(object$terms[k, ], rep(1, band), sides = 1))
  list(times = object$times, Rti = cumsum(object$terms[1, ]) / cumsum(object$terms[2, ]), dRti = window(1) / window(2))
}
