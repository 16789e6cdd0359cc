#% set small = (analysis.columns.values() | first).values | length <= 20000
by_column <- function(m, blank = aliased) replace(as.numeric(m), rep(blank, each = length(m) / length(blank)), NA)
stop_time <- fit$y[, ncol(fit$y) - 1]
events <- order(frame$s, stop_time)
events <- events[fit$y[events, "status"] == 1]
scored <- settled && length(term) && {{ ties != "exact" }}
spread <- function(n) by_column(rep(sqrt(colMeans(scale(fit$x, scale = FALSE)^2)), each = n))
model_std_err <- function(n) by_column(rep(sqrt(diag(if (robust) fit$naive.var else fit$var)), each = n))

out$means <- list(term = term, mean = as.numeric(fit$means))
out$residuals <- if (!settled) empty("row", "martingale", "deviance") else
  list(row = kept - 1, martingale = residuals(fit), deviance = suppressWarnings(residuals(fit, "deviance")))
influence <- function(type) {
  if (!lost) return(by_column(residuals(centred(fit), type)))
  variance <- if (robust) fit$naive.var else fit$var
  changes <- w * scores() %*% variance
  by_column(switch(type, score = scores(), dfbeta = changes, dfbetas = sweep(changes, 2, sqrt(diag(variance)), "/")))
}
out$influence <- if (!scored) empty("column", "score", "dfbeta", "dfbetas", "spread", "model_std_err") else
  list(column = rep(seq_along(term), each = fit$n), score = influence("score"), dfbeta = influence("dfbeta"),
       dfbetas = influence("dfbetas"), spread = spread(fit$n), model_std_err = model_std_err(fit$n))
#% if small
# R's scaling fails on a single event.
scaled_schoenfeld <- function() if (fit$nevent > 1) residuals(fit, "scaledsch") else
  coef(fit) + residuals(fit, "schoenfeld") %*% if (robust) fit$naive.var else fit$var
out$schoenfeld <- if (!scored) empty("column", "row", "residual", "scaled", "spread", "model_std_err") else
  list(column = rep(seq_along(term), each = length(events)), row = rep(kept[events] - 1, length(term)),
       residual = by_column(residuals(fit, "schoenfeld")), scaled = by_column(scaled_schoenfeld()),
       spread = spread(length(events)), model_std_err = model_std_err(length(events)))

out$anova <- empty("term", "loglik", "statistic", "df", "p_value")
if (settled && !robust && length(columns)) {
  smaller <- sapply(seq_along(columns)[-1] - 1, function(k) from_matrix(k, at_fit = FALSE)$fit$loglik[2])
  loglik <- c(unlist(smaller), fit$loglik[2])
  out$anova <- chi_square(list(term = names(columns), loglik = loglik), 2 * diff(c(fit$loglik[1], loglik)), lengths(columns))
}
#% endif

out$ph_residuals <- empty("column", "transformed", "residual")
out$ph_variance <- empty("term", "variance")
if (!is.null(zph)) {
  term_unit <- sapply(columns, function(k) if (length(k) == 1) unit[k] else 1)
  # cox.zph scales the wrong rows after a stratum in which no covariate varies. So such strata go last, and are left out.
  moves <- function(x) ave(x, frame$s, FUN = function(each) max(each) > min(each)) > 0
  still <- rowSums(matrix(apply(fit$x[, !aliased, drop = FALSE], 2, moves), fit$n)) == 0
  stratum <- frame$s + max(frame$s) * still
  scaled <- if (any(still[events])) cox.zph(from_matrix(unit = unit, stratum = stratum)$fit, {{ ph_transform }}) else zph
  # Tied (start, stop] rows are listed from last to first.
  place <- match(events, events[order(stratum[events], stop_time[events], {{ -1 if analysis.delayed else 1 }} * events)])
  y <- sweep(scaled$y[place, , drop = FALSE], 2, term_unit, "/")
  y[still[events], ] <- NA
  out$ph_residuals <- list(column = rep(seq_along(columns), each = length(events)),
                           transformed = rep(scaled$x[place], length(columns)), residual = as.numeric(y))
  out$ph_variance <- list(term = names(columns), variance = diag(zph$var) / term_unit^2)
}

out$linear <- empty("row", "estimate", "std_err", "lower", "upper")
out$baseline <- empty("stratum", "time", "estimate", "at_zero")
out$survival <- out$cumulative_hazard <- empty("row", "time", "estimate", "std_err", "lower", "upper")
out$median <- empty("row", "estimate")
if (settled) {
  # With standard errors, predict takes the mean off an offset.
  linear <- if (length(term)) predict(fit, se.fit = TRUE) else list(fit = frame$o - mean(frame$o), se.fit = 0 * frame$o)
  estimate <- linear$fit + mean(frame$o)
  width <- qnorm((1 + {{ conf_level }}) / 2) * linear$se.fit
  out$linear <- list(row = kept - 1, estimate = estimate, std_err = linear$se.fit, lower = estimate - width, upper = estimate + width)

  model <- from_matrix()
  if (length(columns)) model$fit[c("var", "means")] <- list(fit$var[!aliased, !aliased, drop = FALSE], fit$means[!aliased])
  base <- suppressWarnings(basehaz(model$fit)) # it warns of a stratum with a single time
  at_zero <- suppressWarnings(basehaz(model$fit, centered = FALSE))$hazard
  out$baseline <- list(stratum = if (is.null(base$strata)) rep(1, nrow(base)) else as.integer(base$strata), time = base$time,
                       estimate = base$hazard, at_zero = ifelse(base$hazard == 0, 0, at_zero))

  curves <- lapply(chosen, function(i) {
    # survfit raises the curve at the means to a power, and that curve can underflow. So the row stands in for the means.
    model$fit$means[] <- model$fit$x[i, ]
    suppressWarnings(survfit(model$fit, model$data[i, , drop = FALSE], conf.int = {{ conf_level }}, conf.type = {{ conf_type }}))
  })
  value <- function(name, before) unlist(lapply(curves, function(curve) {
    if (is.null(curve[[name]])) NA * times else c(before, curve[[name]])[1 + findInterval(times, curve$time)]
  }))
  survival <- value("surv", 1)
  hazard <- value("cumhaz", 0)
  error <- value("std.chaz", 0)
  first_limit <- if ({{ conf_type }} == "arcsin") NA else 1 # as wherever the curve is 1
  lower <- value("lower", first_limit)
  upper <- value("upper", first_limit)
  key <- list(row = rep(kept[chosen] - 1, each = length(times)), time = rep(times, length(chosen)))
  out$survival <- c(key, list(estimate = survival, std_err = survival * error, lower = lower, upper = upper))
#% if conf_type == "log"
  width <- qnorm((1 + {{ conf_level }}) / 2) * error
  limits <- list(lower = pmax(hazard - width, 0), upper = hazard + width)
#% else
  limits <- lapply(c(lower = 1, upper = -1), function(side) {
    -log(normal_limit(survival, survival * error, side, {{ conf_type }}, {{ conf_level }}))
  })
#% endif
  out$cumulative_hazard <- c(key, list(estimate = hazard, std_err = error), limits)
  out$median <- list(row = kept[chosen] - 1, estimate = suppressWarnings(sapply(curves, quantile, 0.5, conf.int = FALSE)))
}
