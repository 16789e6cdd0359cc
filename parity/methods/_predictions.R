
# From any model, for some rows: survival(times), with a column per time, and the medians.
predictions_of <- function(fit, frame) {
#% if "cox" in kinds | default([model])
  if (inherits(fit, "coxph")) {
    # survfit gives each stratum's curve at the mean score. Asked about the fit itself, it refuses some interactions.
    own <- data.frame(score = linear_of(fit, fitted_rows), part = factor(layer_of(fitted_rows)))
    middle <- tapply(own$score, own$part, mean)
    own$score <- own$score - c(middle)[own$part]
    held <- coxph(fit$y ~ score + strata(part), own, weights = model.weights(fitted_rows), init = 1, iter.max = 0,
                  ties = if (fit$method == "efron") "efron" else "breslow", robust = FALSE, timefix = FALSE, nocenter = NULL)
    curves <- survfit(held, data.frame(score = 0), se.fit = FALSE)
    slots <- split(seq_along(curves$time), rep(seq_along(middle), if (length(middle) > 1) curves$strata else length(curves$time)))
    part <- match(layer_of(frame), levels(own$part))
    relative <- exp(linear_of(fit, frame) - c(middle)[part])
    survival <- function(times) {
      hazard <- lapply(slots, function(j) c(0, curves$cumhaz[j])[findInterval(times, curves$time[j]) + 1])
      exp(-do.call(rbind, hazard)[part, , drop = FALSE] * relative)
    }
    # As in quantile.survfit, a curve that rests on one half gives the midpoint of that stretch.
    median <- function() unsplit(Map(function(j, relative) {
      passes <- function(p) findInterval(-log1p(-p) / relative, curves$cumhaz[j]) + 1
      (curves$time[j][passes(0.5 - 2^-26)] + curves$time[j][pmin(passes(0.5 + 2^-26), length(j))]) / 2
    }, slots[sort(unique(part))], split(unname(relative), part)), part)
    return(list(survival = survival, median = median))
  }
#% endif
#% if "aft" in kinds | default([model])
  location <- linear_of(fit, frame)
#% if dist is defined and dist == "gengamma"
  list(survival = function(times) outer(location, times, function(m, t) flexsurv::pgengamma(t, m, fit$scale, fit$shape, lower.tail = FALSE)),
       median = function() flexsurv::qgengamma(0.5, location, fit$scale, fit$shape))
#% else
  # psurvreg has no upper tail, so it would lose a survival under 1e-16.
  upper <- switch(fit$dist, lognormal = function(z) pnorm(-z), loglogistic = function(z) plogis(-z), function(z) exp(-exp(z)))
  list(survival = function(times) upper(outer(-location, log(times), "+") / fit$scale),
       median = function() qsurvreg(0.5, location, fit$scale, fit$dist))
#% endif
#% elif model == "aalen_additive"
  hazard <- design_of(fit, frame) %*% t(apply(rbind(0, fit$steps), 2, cumsum))
  list(survival = function(times) exp(-pmax(hazard[, findInterval(times, fit$time) + 1, drop = FALSE], 0)),
       median = function() apply(hazard[, -1] >= log(2), 1, function(passed) fit$time[which(passed)[1]]))
#% endif
}
