#% include "_cox_overshoot.R"
#% if analysis.delayed and stopping == "full"
fit <- or_by_short_steps({
#% include "_coxph.R"
fit
}, function(steps, ...) {
  coxph({{ formula }}, data = d{{ given("weights", "cluster", "id", "robust") }}, ties = {{ ties }},
        control = modifyList(cox_control, list(iter.max = steps)), model = TRUE, x = TRUE, ...)
})
#% else
#% include "_coxph.R"
#% endif
#% include "_cox_last_step.R"
#% if stopping == "full"
fit <- with_last_step(fit)
#% endif
#% include "_cox_scores.R"
robust <- !is.null(fit$naive.var)
units <- c(fit$model[intersect(c("(cluster)", "(id)"), names(fit$model))], list(seq_len(fit$n)))[[1]]
# R's score residuals lose digits on a column far from 0, though they do not depend on its origin. So they are taken
# about the means, and with such a column the robust variance is summed from those.
centred <- function(fit) replace(fit, "x", list(sweep(fit$x, 2, colMeans(fit$x))))
w <- if (is.null(fit$weights)) rep(1, fit$n) else fit$weights
scores <- function() as.matrix(residuals(centred(fit), "score"))
if (robust && any(colMeans(fit$x)^2 > 100 * colMeans(centred(fit)$x^2))) fit$var[] <- sandwich(fit, w * scores(), units)
#% if ties != "exact"
if (ncol(fit$x) && (robust || {{ diagnostics }}) && differ_widely(fit$linear.predictors, fit$nevent)) {
  x <- centred(fit)$x
  again <- residuals_by_risk_set(fit$y, fit$y[, "status"] == 1, x, fit$linear.predictors, w,
                                 if (is.null(fit$strata)) rep(1, fit$n) else fit$strata)
  errors <- c(if (robust) variance_error(fit$var, sandwich(fit, w * again$score, units)),
              fit$residuals - again$martingale, t(scores() - again$score) / sqrt(colMeans(x^2)))
  if (lost <- lost_to(fit$linear.predictors, max(abs(errors), na.rm = TRUE))) {
    scores <- function() again$score
    fit$residuals[] <- fit$y[, "status"] - (fit$y[, "status"] - again$martingale) # rounded as the deviance needs
    if (robust) fit$var[] <- sandwich(fit, w * again$score, units)
  }
}
#% endif
#% include "_cox_coefficients.R"
out$running_sums <- list(lost = lost)
columns <- Filter(length, lapply(fit$assign, function(k) k[!aliased[k]]))

# The same model from its matrix, one variable per term, for what R's functions refuse or misread in a formula fit:
# covariates of very unlike sizes (cox.zph), some interactions and transformations (survfit), and weights (anova).
frame <- data.frame(y = fit$y, o = if (is.null(model.offset(fit$model))) 0 else model.offset(fit$model))
frame$s <- if (is.null(fit$strata)) 1 else as.integer(droplevels(fit$strata))
frame$w <- w
from_matrix <- function(n_terms = length(columns), unit = rep(1, length(term)), at_fit = TRUE, stratum = frame$s) {
  frame$s <- stratum
  used <- columns[seq_len(n_terms)]
  variables <- sprintf("t%d", seq_along(used))
  frame[variables] <- lapply(used, function(k) drop(sweep(fit$x[, k, drop = FALSE], 2, unit[k], "/")))
  frame$none <- 0 # survfit takes no new data for a model without columns
  parts <- c(if (n_terms) variables else "none", if (max(stratum) > 1) "strata(s)", if (any(frame$o != 0)) "offset(o)")
  from <- function(steps, ...) {
    coxph(reformulate(parts, "y"), frame, weights = w, ties = {{ ties }}, robust = FALSE, model = TRUE, x = TRUE,
          control = modifyList(cox_control, list(iter.max = steps, timefix = FALSE)), ...)
  }
  refit <- if (at_fit) from(0, init = if (n_terms) (coef(fit) * unit)[unlist(used)] else 0) else or_by_short_steps(from(100), from)
  if (is.null(oldClass(refit))) refit <- structure(modifyList(refit, list(method = "exact")), class = "coxph")
  list(fit = refit, data = frame)
}

statistic <- c(likelihood_ratio = 0, wald = 0, score = 0)
if (length(columns)) {
  statistic <- c(likelihood_ratio = s$logtest[["test"]], wald = wald(which(!aliased)), score = fit$score)
}
if (robust && length(columns)) {
  # From the score residuals at 0, since the fit's own robust score test leaves out an offset.
  at_zero <- modifyList(centred(fit), list(linear.predictors = frame$o - mean(frame$o)))
  u <- rowsum(residuals(at_zero, "score", weighted = TRUE), units)[, !aliased, drop = FALSE]
  statistic[["robust_score"]] <- quadratic_form(colSums(u), crossprod(u))
}
out$tests <- chi_square(list(test = names(statistic)), statistic, rep(sum(!aliased), length(statistic)))
#% if (analysis.columns.values() | first).values | length > 20000
out$tests$cancelled <- abs(fit$loglik[1]) * (names(statistic) == "likelihood_ratio")
#% endif
out$term_tests <- term_tests(columns)

zph <- NULL
if (settled && length(columns)) {
  unit <- rep(1, length(term))
  zph <- tryCatch(cox.zph(fit, {{ ph_transform }}), error = function(e) {
    unit <<- apply(fit$x, 2, sd)
    tryCatch(cox.zph(from_matrix(unit = unit)$fit, {{ ph_transform }}), error = function(e) NULL)
  })
  if (anyNA(zph$table)) zph <- NULL
}
# cox.zph can miss that its information is singular (known difference zph-without-variance). coxph.detail is quadratic.
singular <- function() {
  detail <- coxph.detail(fit)
  g <- zph$x[match(detail$time, zph$time)] - mean(zph$x)
  part <- function(power) matrix(matrix(detail$imat, length(term)^2) %*% g^power, length(term))[!aliased, !aliased, drop = FALSE]
  information <- rbind(cbind(part(0), part(1)), cbind(part(1), part(2)))
  unit <- sqrt(diag(part(0))) %o% c(1, max(abs(g)))
  !all(unit > 0) || min(eigen(information / outer(c(unit), c(unit)))$values) < 1e-13
}
out$zph <- list(from_noise = !is.null(zph) && {{ ties != "exact" }} && fit$n <= 1000 && singular())
if (out$zph$from_noise) zph <- NULL
out$ph_test <- if (is.null(zph)) empty("term", "statistic", "df", "p_value") else
  list(term = c(names(columns), "GLOBAL"), statistic = zph$table[, "chisq"], df = zph$table[, "df"], p_value = zph$table[, "p"])
#% if diagnostics
#% include "_cox_diagnostics.R"
#% endif
out
