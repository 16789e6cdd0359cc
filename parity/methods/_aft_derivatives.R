# The derivatives of each row's log-likelihood, under the names that residuals.survreg uses.

# Those of any f(eta, s, q), by Richardson extrapolation.
derivatives <- function(f, eta, s, q, shaped, step = 0.16, order = 5) {
  moved <- function(a) suppressWarnings(f(eta + a[1] * exp(s), s + a[2], if (shaped) q + a[3] else q))
  found <- numDeriv::genD(moved, rep(0, 2 + shaped), method.args = list(eps = step, r = order))
  table <- cbind(found$f0, found$D)
  colnames(table) <- c("g", "dg", "ds", if (shaped) "dq", "ddg", "dsg", "dds", if (shaped) c("dqg", "dsq", "ddq"))
  sweep(table, 2, exp(s)^c(0, 1, 0, if (shaped) 0, 2, 1, 0, if (shaped) c(1, 0, 0)), "/")
}

# R differentiates the classical families symbolically, which is quicker and more exact. It gives NULL if a tail underflows.
symbolic <- function(dist, eta, s) {
  forms <- switch(dist, # the log density, the log survival, the survival and its complement
    lognormal = alist(-z^2 / 2 - log(2 * pi) / 2, log(pnorm(-z)), pnorm(-z), pnorm(z)),
    loglogistic = alist(z - 2 * log1p(exp(z)), -log1p(exp(z)), 1 / (1 + exp(z)), 1 / (1 + exp(-z))),
    alist(z - exp(z), -exp(z), exp(-exp(z)), -expm1(-exp(z))))
  at <- function(k, end) do.call(substitute, list(forms[[k]], list(z = bquote((.(as.name(end)) - eta) * exp(-s)))))
  table <- matrix(0, n, 6, dimnames = list(NULL, c("g", "dg", "ds", "ddg", "dsg", "dds")))
  add <- function(rows, form) if (length(i <- which(rows))) {
    found <- eval(deriv3(form, c("eta", "s")), list(low = low[i], high = high[i], entry = entry[i], eta = eta[i], s = s))
    table[i, ] <<- table[i, ] + cbind(c(found), attr(found, "gradient"), matrix(attr(found, "hessian"), length(i))[, -2, drop = FALSE])
  }
  add(status == 1, bquote(.(at(1, "low")) - s))
  add(status == 0, at(2, "low"))
  add(status == 2, bquote(log(.(at(4, "high")))))
  add(status == 3 & low + high > 2 * eta, bquote(log(.(at(3, "low")) - .(at(3, "high")))))
  add(status == 3 & low + high <= 2 * eta, bquote(log(.(at(4, "high")) - .(at(4, "low")))))
  add(entry > -Inf, bquote(-.(at(2, "entry"))))
  if (all(is.finite(table))) table
}

# The weights that turn a smooth function's values at Chebyshev nodes about q into its first and second derivatives.
stencil <- function(q, reach, nodes) {
  angle <- pi * (seq_len(nodes) - 0.5) / nodes
  degree <- seq_len(nodes - 1)
  weights <- function(at_middle) c(cos(outer(angle, degree)) %*% at_middle) * 2 / nodes
  list(q = q + reach * cos(angle), first = weights(degree * sinpi(degree / 2)) / reach,
       second = weights(-degree^2 * cospi(degree / 2)) / reach^2)
}

# For a given Q, the generalized gamma's derivatives follow from its density, whose logarithm has the slope -(exp(Qz) - 1) / Q.
given_q <- function(eta, s, q) {
  error <- errors$gengamma
  rise <- function(z) if (q == 0) -z else -expm1(q * z) / q
  # From the first derivative in z times 1 and z, and the second times 1, z and z^2.
  chain <- function(a, b) cbind(dg = -a[, 1] / exp(s), ds = -a[, 2], ddg = b[, 1] / exp(2 * s), dsg = (b[, 2] + a[, 1]) / exp(s), dds = b[, 3] + a[, 2])
  between <- function(i, loglik, ...) {
    a <- b <- matrix(0, length(i), 3)
    for (end in list(...)) {
      z <- (end$time[i] - eta[i]) / exp(s)
      slope <- end$sign * exp(error$d(replace(z, is.infinite(z), 0), q) - loglik) * is.finite(z)
      z[slope == 0] <- 0
      a <- a + slope * cbind(1, z, z^2)
      b <- b + slope * rise(z) * cbind(1, z, z^2)
    }
    chain(a, b - a[, c(1, 1, 2), drop = FALSE] * a[, c(1, 2, 2), drop = FALSE])
  }
  table <- cbind(g = row_loglik("gengamma", eta, s, q), dg = 0, ds = -(status == 1), ddg = 0, dsg = 0, dds = 0)
  waited <- replace(numeric(n), late, error$p((entry - eta)[late] / exp(s), q, FALSE))
  if (length(i <- rows_with$event)) {
    z <- (low - eta)[i] / exp(s)
    table[i, -1] <- table[i, -1] + chain(rise(z) * cbind(1, z), -exp(q * z) * cbind(1, z, z^2))
  }
  if (length(i <- which(status != 1))) {
    table[i, -1] <- between(i, table[i, "g"] + waited[i], list(time = low, sign = -1), list(time = high, sign = 1))
  }
  if (length(late)) table[late, -1] <- table[late, -1] - between(late, waited[late], list(time = entry, sign = -1))
  table
}
# Those in Q have no closed form, and come from interpolation.
with_q <- function(eta, s, q, fine) {
  near <- if (fine) stencil(q, 0.35 * max(1, abs(q)), 26) else stencil(q, 0.005 * max(1, abs(q)), 4)
  table <- given_q(eta, s, q)
  changes <- lapply(near$q, function(q) given_q(eta, s, q)[, 1:3, drop = FALSE] - table[, 1:3, drop = FALSE])
  first <- Reduce(`+`, Map(`*`, changes, near$first))
  cbind(table, dq = first[, 1], dqg = first[, 2], dsq = first[, 3], ddq = Reduce(`+`, Map(`*`, changes, near$second))[, 1])
}
