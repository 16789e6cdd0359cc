formula <- {{ formula }}
frame <- model.frame(formula, d)
y <- aeqSurv(model.response(frame))
groups <- groups_of(formula, frame)
#% include "_censoring.R"
# The share still followed after each time, and 1 minus the share seen to fail by then.
peterson <- by_group(function(g) {
  own <- y[as.integer(groups) == g]
  failed <- sort(own[own[, "status"] == 1, "time"])
  t <- km$time[index == g]
  data.frame(lower = (nrow(own) - findInterval(t, sort(own[, "time"]))) / nrow(own), upper = (nrow(own) - findInterval(t, failed)) / nrow(own))
})
#% if copula is defined
# No package here has the copula-graphic estimator. From here on this is its definition, written out.
generator <- function(tau, family = {{ copula }}) {
  if (abs(tau) > 0.95 || (family == "gumbel" && tau < 0)) stop("Kendall's tau is out of range")
  if (abs(tau) < 1e-17) return(list(theta = 1 * (family == "gumbel"), phi = function(p) -log(p), slope = function(p) -1 / p, inverse = function(s) exp(-s)))
  frank_tau <- function(a) {
    excess <- function(t) ifelse(t < 0.1, t^2 / 12 - t^4 / 720 + t^6 / 30240 - t^8 / 1209600, t / 2 / tanh(t / 2) - 1)
    4 * integrate(excess, 0, a, rel.tol = 1e-12, abs.tol = 0)$value / a^2
  }
  a <- switch(family, clayton = 2 * tau / (1 - tau), gumbel = 1 / (1 - tau),
              frank = sign(tau) * uniroot(function(a) frank_tau(a) - abs(tau), c(8 * abs(tau), 100), tol = 1e-300)$root)
  c(theta = a, switch(family,
    clayton = list(phi = function(p) expm1(-a * log(p)) / a, slope = function(p) -p^(-a - 1), inverse = function(s) exp(-log1p(pmax(a * s, -1)) / a)),
    gumbel = list(phi = function(p) (-log(p))^a, slope = function(p) -a * (-log(p))^(a - 1) / p, inverse = function(s) exp(-s^(1 / a))),
    frank = list(phi = function(p) log1p(-expm1(-a * (1 - p)) / expm1(a * p)), slope = function(p) -a / expm1(a * p),
                 inverse = function(s) -(if (abs(a) < 1 || a < 0) log1p(exp(-s) * expm1(-a)) else ifelse(s > 1, log1p(exp(-s) * expm1(-a)), log(exp(-s - a) - expm1(-s)))) / a)))
}
graphic <- function(g, copula) {
  n <- km$n.risk[index == g]
  e <- km$n.event[index == g]
  s <- copula$inverse(cumsum(ifelse(e > 0, copula$phi((n - e) / n[1]) - copula$phi(n / n[1]), 0)))
  ifelse(cumsum(e) == 0, 1, ifelse(cumsum(e) == n[1], 0, s))
}
#% endif
