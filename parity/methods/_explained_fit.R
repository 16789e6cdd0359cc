#% if holdout
#% if holdout is string
parts <- split(d, with(d, {{ holdout }} == 1))
#% else
parts <- split(d, seq_len(nrow(d)) %% {{ holdout }} == 0)
#% endif
held_out <- parts[["TRUE"]]
d <- parts[["FALSE"]]
#% endif
fit <- local({
#% if kind == "aft"
# survreg cannot fit this model, so its likelihood is maximized here.
#% include "_aft_likelihood.R"
best <- maximum({{ dist }}, z[, kept, drop = FALSE])
if (!best$converged) stop("the likelihood has no maximum")
b <- setNames(best$theta[seq_along(kept)] / reach[kept], colnames(x)[kept])
b[1] <- b[1] - sum(centre[kept] * b)
rest <- c(best$theta[-seq_along(kept)], 0, 0)
list(coefficients = b, scale = exp(rest[1]), shape = rest[2])
#% else
# The additive model, fitted as in its own comparison.
#% with nmin = none, test = "aalen", times = none
#% include "aalen_additive.R"
#% endwith
list(coefficient = sweep(fit$coefficient, 2, unit, "/"), times = fit$times, nrisk = fit$nrisk, horizon = horizon)
#% endif
})
fit$model <- model.frame({{ formula }}, d{{ given("weights", "cluster") }})
fit$xlevels <- .getXlevels(terms(fit$model), fit$model)
