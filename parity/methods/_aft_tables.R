if (isTRUE(fit$surpassed)) warning("This is a local maximum. The likelihood is higher as a parameter goes to infinity.")

eta <- drop(design %*% fit$theta[seq_len(p)])
s <- c(fit$theta, 0)[p + 1]
q <- c(fit$theta, 0, 0)[p + 2]
table <- fit$table
scores <- spread(design, table, c("dg", "ds", "dq"), dist)
if (is.null(unit)) unit <- seq_len(n)
inner <- if (robust) crossprod(rowsum(w * scores %*% fit$variance, unit)) else fit$variance
estimate <- drop(back %*% fit$theta)
v <- back %*% inner %*% t(back)
loglik <- fit$loglik
# residuals.survreg errs for a row with two finite ends, and survreg's robust variance with it.
trusted <- direct && !any(y[, ncol(y)] == 3)
if (direct) {
  estimate <- unname(c(coef(reference), log(reference$scale)))[seq_along(parameters)]
  if (trusted || !robust) v <- unname(reference$var)
}

natural <- c(reach / exp(s), 1, 1)[seq_along(parameters)]
infinite <- fit$running & (abs(drop(back %*% fit$step)) * natural > 1e-3 | diag(back %*% fit$variance %*% t(back)) * natural^2 > 1e6)
if (any(infinite)) warning("The likelihood keeps rising along ", toString(parameters[infinite]), ".")
unusable <- infinite | !seq_along(parameters) %in% estimated
v[unusable, ] <- v[, unusable] <- NA
finite <- replace(estimate, unusable, NA)
critical <- qnorm((1 + {{ conf_level }}) / 2)
band <- function(value, se) list(estimate = value, std_err = se, lower = value - critical * se, upper = value + critical * se)
log_band <- function(value, se) replace(lapply(band(value, se), exp), "std_err", list(exp(value) * se))

j <- seq_len(ncol(x))
se <- sqrt(diag(v))
wald <- band(finite[j], se[j])
tables$coefficients <- c(
  list(term = parameters[j], estimate = ifelse(infinite, Inf, finite)[j]), wald[-1],
  list(statistic = finite[j] / se[j], p_value = 2 * pnorm(-abs(finite[j] / se[j])), time_ratio = exp(finite[j]),
       time_ratio_lower = exp(wald$lower), time_ratio_upper = exp(wald$upper))
)
tables$vcov <- matrix_table(v, parameters)
k <- ncol(x) + 1
tables$ancillary <- head(data.frame(
  term = c("scale", "shape"), Map(c, log_band(finite[k], se[k]), band(finite[k + 1], se[k + 1]))
), length(extra_names(dist)))
refit <- function(dist, design) with(maximum(dist, design, rough = TRUE), if (converged) loglik else NA)
loglik_null <- if (intercept && p == 1) loglik else refit(dist, matrix(1, n))
# A test is a small difference of log-likelihoods. It takes them all from sum(), which is more exact than survreg's loop.
tables$fit <- list(loglik = if (direct) reference$loglik[2] else loglik, loglik_null = loglik_null, df = length(estimated),
                   aic = 2 * length(estimated) - 2 * loglik, n_events = sum(status != 0))
#% if dist != "gengamma" and not counting
tables$survreg <- list(at_maximum = direct || any(infinite),
                       df = if (length(reference)) attr(logLik(reference), "df") else length(parameters))
#% if robust or (robust is none and (cluster or "cluster(" in formula))
tables$survreg_robust <- list(term = character(), std_err = numeric(), sign_corrected = numeric())
if (direct) {
  slopes <- residuals(reference, "matrix")
  slopes[status == 3, "ds"] <- -slopes[status == 3, "ds"]
  corrected <- crossprod(rowsum(w * spread(x, slopes, c("dg", "ds"), dist) %*% reference$naive.var, unit))
  tables$survreg_robust <- list(term = parameters[estimated], std_err = sqrt(diag(reference$var))[estimated],
                                sign_corrected = sqrt(diag(corrected))[estimated])
}
#% endif
#% endif

chi_square <- function(statistic, df) {
  list(statistic = pmax(statistic, 0), df = df, p_value = ifelse(df > 0, pchisq(statistic, df, lower.tail = FALSE), NA))
}
wald_of <- function(j) {
  if (!length(j)) return(0)
  if (anyNA(v[j, j])) return(NA)
  correlation <- cov2cor(v[j, j, drop = FALSE])
  if (qr(correlation, tol = 1e-10)$rank < length(j)) NA else sum(estimate[j] / se[j] * solve(correlation, estimate[j] / se[j]))
}
by_term <- split(kept, attr(x, "assign")[kept])
by_term <- by_term[names(by_term) != "0"]
labels <- attr(model, "term.labels")[as.integer(names(by_term))]
tables$term_tests <- c(list(term = labels), chi_square(vapply(by_term, wald_of, 0), lengths(by_term)))
tables$tests <- c(list(test = c("likelihood_ratio", "wald")),
                  chi_square(c(2 * (loglik - loglik_null), wald_of(kept[-1])), c(p, p) - 1))
if (!intercept) tables$tests <- lapply(tables$tests, head, 0)
within <- if (robust) NULL else switch(dist, gengamma = c(weibull = 1, lognormal = 1, exponential = 2), weibull = c(exponential = 1))
simpler <- vapply(names(within), refit, 0, design)
tables$family_tests <- c(list(dist = names(simpler), loglik = simpler), chi_square(2 * (loglik - simpler), within))
#% if anova
steps <- if (intercept && !robust) by_term
rising <- vapply(steps, function(j) if (max(j) == max(kept)) loglik else refit(dist, z[, kept[kept <= max(j)]]), 0)
tables$anova <- c(list(term = labels[seq_along(steps)], loglik = rising),
                  chi_square(2 * diff(c(loglik_null, rising)), lengths(steps)))
#% endif

#% include "_aft_predictions.R"
#% if residuals
#% include "_aft_residuals.R"
#% endif
