options(matprod = "internal")  # BLAS can give equal rows unequal scores, which would break their tie
#% if holdout is string
held_out <- subset(d, {{ holdout }} == 1)
d <- subset(d, {{ holdout }} == 0)
#% elif holdout
held_out <- d[seq_len(nrow(d)) %% {{ holdout }} == 0, , drop = FALSE]
d <- d[seq_len(nrow(d)) %% {{ holdout }} != 0, , drop = FALSE]
#% endif
#% set kinds = kinds | default([model])
fitted_rows <- model.frame({{ formula }}, d{{ given("weights", "cluster", "id") }})
model_terms <- terms(fitted_rows)
clustering <- function(names) startsWith(names, "cluster(")
model_levels <- .getXlevels(model_terms, fitted_rows)
rows_of <- function(data) {
  model.frame(model_terms, data, xlev = model_levels[!clustering(as.character(names(model_levels)))]{{ given("weights", "cluster", "id") }})
}
design_of <- function(fit, frame) {
  if (inherits(fit, "coxph")) return(model.matrix(fit, frame))
  dropped <- which(clustering(labels(model_terms)))
  model.matrix(if (length(dropped)) model_terms[-dropped] else model_terms, frame)
}
# predict() would leave out the offset of a survreg fit, and give nothing if a column is aliased.
linear_of <- function(fit, frame) {
  b <- coef(fit)[!is.na(coef(fit))]
  c(design_of(fit, frame)[, names(b), drop = FALSE] %*% as.numeric(b)) + if (is.null(model.offset(frame))) 0 else model.offset(frame)
}
#% if "aft" in kinds

# survreg knows neither delayed entry nor the generalized gamma, and can stop short of the maximum without a word.
by_likelihood <- function(dist) {
#% with robust = robust | default(none)
#% include "_aft_likelihood.R"
#% endwith
best <- maximum(dist, z[, kept, drop = FALSE])
if (!best$converged) stop("Not run in R: the score, since the likelihood has no maximum that Newton's method can find")
if (isTRUE(best$surpassed)) warning("This is a local maximum. The likelihood is higher as a parameter goes to infinity.")
b <- setNames(best$theta[seq_along(kept)] / reach[kept], colnames(x)[kept])
b[1] <- b[1] - sum(centre[kept] * b)
rest <- c(best$theta[-seq_along(kept)], 0, 0)
list(coefficients = b, scale = exp(rest[1]), shape = rest[2], dist = dist, loglik = best$loglik)
}
fit_aft <- function(dist) {
  fit <- tryCatch(error = function(e) NULL, warning = function(w) NULL,
    survreg({{ formula }}, data = d{{ given("weights", "cluster", "robust") }}, dist = dist,
            control = survreg.control(rel.tolerance = 1e-13, maxiter = 100), model = TRUE, x = TRUE))
  if (is.null(fit) || length(fit$scale) > 1 || !any(fit$y[, ncol(fit$y)] == 1) || !all(is.finite(c(coef(fit), fit$var))) ||
      qr(fit$x)$rank < ncol(fit$x) || min(diag(fit$var)) <= 0 || length(unique(fit$model[["(cluster)"]])) == 1) {
    return(by_likelihood(dist))
  }
  # A further Newton step must gain nothing.
  slopes <- residuals(fit, "matrix", weighted = TRUE)
  score <- colSums(cbind(fit$x * slopes[, "dg"], if (dist != "exponential") slopes[, "ds"]))
  gain <- score %*% (if (is.null(fit$naive.var)) fit$var else fit$naive.var) %*% score
  if (isTRUE(abs(gain) < 1e-21)) fit else by_likelihood(dist)
}
#% endif
#% if "cox" in kinds
fit <- coxph({{ formula }}, data = d{{ given("weights", "cluster", "id", "robust") }},
             ties = {{ ties }}, control = cox_control, model = TRUE, x = TRUE)
if (fit$nevent == 0) stop("Not run in R: the score, since there are no events and coxph has estimated nothing")
#% include "_cox_last_step.R"
fit <- with_last_step(fit)
#% elif kinds == ["aft"] and dist is defined
fit <- fit_aft({{ dist }})
#% elif "aalen_additive" in kinds

# The additive model, fitted as in its own comparison: a plain call of aareg may never return.
fit <- local({
#% with nmin = none, test = "aalen", times = none
#% include "aalen_additive.R"
#% endwith
list(time = unique(fit$times), steps = rowsum(sweep(fit$coefficient, 2, unit, "/"), fit$times),
     n_risk = fit$nrisk[!duplicated(fit$times)], horizon = horizon)
})
#% endif
