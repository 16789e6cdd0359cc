frame <- model.frame({{ formula }}, data = d{{ given("weights") }})
y <- model.response(frame)
x <- model.matrix(attr(frame, "terms"), frame)[, -1, drop = FALSE]
w <- if (is.null(model.weights(frame))) rep(1, nrow(x)) else model.weights(frame)
if (length(attr(terms({{ formula }}, c("strata", "cluster"), data = d), "specials") |> unlist()) ||
    !is.null(model.offset(frame))) stop("Not run in R: strata, clusters and offsets are not part of this method")
if (min(w) <= 0) stop("Not run in R: weights must be positive")
if (!ncol(x) || !all(is.finite(x))) stop("Not run in R: the covariates are absent or infinite")
exit <- y[, ncol(y) - 1]
entry <- if (ncol(y) == 3) y[, 1] else -Inf

# aareg's own test of rank depends on the columns' units, and takes rounding noise for variation. So it is asked for
# every time, on columns scaled exactly by powers of two, and its rule is applied with the rank of the rows at risk.
unit <- 2^round(log2(apply(x, 2, sd)))
if (!all(is.finite(unit) & unit > 0)) stop("Not run in R: a covariate is constant")
z <- sweep(x, 2, unit, "/")
event_times <- sort(unique(exit[y[, "status"] == 1]))
n_risk <- vapply(event_times, function(t) sum(w[entry < t & t <= exit]), 0)
regular <- vapply(event_times, function(t) {
  at_risk <- z[entry < t & t <= exit, , drop = FALSE]
  qr(cbind(1, sweep(at_risk, 2, at_risk[1, ])))$rank > ncol(z)
}, TRUE)
#% if nmin is none
enough <- n_risk >= 3 * ncol(x)
#% else
enough <- n_risk >= {{ nmin }}
#% endif
used <- which(regular[seq_len(sum(enough & (regular | ncol(x) > 1)))])
if (length(used) < 2) stop("Not run in R: fewer than two event times can be used")
if (max(used) > length(used)) warning("event times with a singular risk set were left out")
time <- event_times[used]
horizon <- c(event_times, Inf)[max(used) + 1]

# The call that a user would make. It never returns if no time passes its test of rank, so that case counts as failed.
passes <- function(t) qr(cov.wt(x[entry < t & t <= exit, , drop = FALSE], w[entry < t & t <= exit])$cov)$rank == ncol(x)
plain <- if (!is.null(Find(passes, time))) tryCatch(error = function(e) NULL, suppressWarnings(
  aareg({{ formula }}, data = d{{ given("weights", "nmin") }}, test = {{ test }})
))

at_used_times <- function(z) {
  fit <- suppressWarnings(aareg(y ~ z, weights = w, nmin = 0, qrtol = 1e-14, test = {{ test }}))
  keep <- fit$times %in% time
  fit[c("times", "nrisk")] <- list(fit$times[keep], fit$nrisk[keep])
  fit[c("coefficient", "tweight")] <- list(fit$coefficient[keep, ], fit$tweight[keep, ])
  fit
}
fit <- at_used_times(z)
# It solves normal equations, which lose digits on columns that are correlated or far from 0. It is then given
# uncorrelated combinations of the columns about their medians, and its increments are mapped back.
centre <- apply(z, 2, median)
if (max(abs(centre)) > 50 || min(eigen(cor(z))$values) < 0.1) {
  centred <- sweep(z, 2, centre)
  mixing <- function(order) backsolve(chol(cov(z)[order, order]), diag(ncol(z)))[order(order), , drop = FALSE]
  for (j in seq_len(ncol(z))) {  # the last combination's coefficient is that of column j alone, and so is its weight
    mix <- mixing(c(seq_len(ncol(z))[-j], j))
    mixed <- at_used_times(centred %*% mix)
    fit$tweight[, j + 1] <- mixed$tweight[, ncol(z) + 1] / mix[j, ncol(z)]^2
  }
  slopes <- mixed$coefficient[, -1, drop = FALSE] %*% t(mix)
  fit$coefficient <- cbind(mixed$coefficient[, 1] - slopes %*% centre, slopes)
  fit$tweight[, 1] <- at_used_times(z %*% mix)$tweight[, 1]
}
# A function that is 0 throughout comes out as rounding noise, whose test would mean nothing.
fit$coefficient[, colSums(fit$coefficient^2) < 1e-24 * colSums(mean(w) / fit$tweight)] <- 0
s <- summary(fit, maxtime = Inf)
spread <- s$test.var[-1, -1, drop = FALSE]
if (min(diag(spread)) == 0 || min(eigen(cov2cor(spread))$values) < 1e-12) stop("Not run in R: too few events for the test")

term <- c("Intercept", colnames(x))
unit <- c(1, unit)
steps <- sweep(fit$coefficient, 2, unit, "/")
band <- function(estimate, std_err) {
  width <- qnorm((1 + {{ conf_level }}) / 2) * std_err
  list(estimate = estimate, std_err = std_err, lower = estimate - width, upper = estimate + width)
}
# Running sums of a row per event, at some times. These are the sums that plot.aareg draws.
running <- function(m, times) {
  sums <- apply(rbind(0, m), 2, cumsum)[findInterval(times, fit$times) + 1, , drop = FALSE]
  c(sums * ifelse(times < horizon, 1, NA))
}
functions <- function(times) c(list(term = rep(term, each = length(times)), time = rep(times, length(term))),
                               band(running(steps, times), sqrt(running(steps^2, times))))
# A slope is a weighted sum of the increments, which can cancel. Its standard error is the size of its terms.
test_weight <- matrix({% if test == "aalen" %}fit$tweight{% else %}fit$nrisk{% endif %}, nrow(steps), ncol(steps))
slope_terms <- sweep(test_weight * steps * rev(cumsum(rev(fit$times))), 2, colSums(test_weight * fit$times^2), "/")
result <- list(
  functions = c(functions(time), list(
    n_risk = rep(fit$nrisk[match(time, fit$times)], length(term)),
    n_event = rep(rowsum(w * y[, "status"], match(exit, time, 0))[as.character(seq_along(time)), ], length(term)),
    increment = c(rowsum(steps, match(fit$times, time)))
  )),
  tests = list(term = term, slope = s$table[, "slope"] / unit, estimate = s$table[, "coef"] / unit,
               std_err = s$table[, "se(coef)"] / unit, statistic = s$table[, "z"], p_value = s$table[, "p"],
               slope_std_err = sqrt(colSums(slope_terms^2))),
  overall = list(statistic = s$chisq, df = ncol(x), p_value = pchisq(s$chisq, ncol(x), lower.tail = FALSE)),
  fit = list(n_events = sum(y[, "status"]), n_event_times = fit$n[3], horizon = horizon),
  plain_call = if (is.null(plain)) list(n_times = NA, n_singular = NA, statistic = NA) else list(
    n_times = plain$n[2], n_singular = sum(!regular[seq_len(plain$n[2])]),
    statistic = tryCatch(suppressWarnings(summary(plain)$chisq), error = function(e) NA)
  ),
  rows = rows_used(nrow(x))
)
#% if times is not none
times <- {{ times }}
result$at <- c(functions(times), list(last_std_err = rep(sqrt(colSums(steps^2)), each = length(times))))

# R has no predictions for this model. These follow from its increments, for the first rows of the fit.
first <- seq_len(min(nrow(x), 5))
own <- steps %*% t(cbind(1, x)[first, , drop = FALSE])
key <- list(row = rep(as.integer(rownames(frame))[first] - 1, each = length(times)), time = rep(times, length(first)))
h <- band(running(own, times), sqrt(running(own^2, times)))
survival <- function(hazard) exp(-pmax(hazard, 0))
parts <- c(abs(cbind(1, x)[first, , drop = FALSE]) %*% sqrt(colSums(steps^2)))
result$cumulative_hazard <- c(key, h, list(parts = rep(parts, each = length(times))))
result$survival <- c(key, list(estimate = survival(h$estimate), std_err = survival(h$estimate) * h$std_err,
                               lower = survival(h$upper), upper = survival(h$lower)))
result$scores <- list(
  risk_score = colSums(own * fit$nrisk) / sum(w),
  median = apply(matrix(running(own, time), length(time)), 2, function(path) time[which(path >= log(2))[1]])
)
#% endif
result
