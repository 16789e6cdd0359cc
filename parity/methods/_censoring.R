if (attr(y, "type") != "right") stop("the response must be Surv(time, status)")
km <- survfit(y ~ groups, timefix = FALSE)
index <- if (is.null(km$strata)) rep(1, length(km$time)) else rep(seq_along(km$strata), km$strata)
by_group <- function(f) do.call(rbind, lapply(seq_len(nlevels(groups)), f))
# survfit's life table beside some curves, whole and at the requested times. Each curve is `before` until its first time.
curve_tables <- function(values, before = 1) {
  life <- function(s, g) data.frame(group = levels(groups)[g], time = s$time, n_risk = s$n.risk, n_event = s$n.event, n_censor = s$n.censor)
  tables <- list(curve = cbind(life(km, index), values), rows = rows_used(nrow(y)))
#% if times is not none
  tables$at <- by_group(function(g) {
    s <- summary(survfit(y[as.integer(groups) == g] ~ 1, timefix = FALSE), times = sort(unique({{ times }})), extend = TRUE)
    cbind(life(s, g), rbind(before, values[index == g, ])[findInterval(s$time, km$time[index == g]) + 1, ])
  })
#% endif
  tables
}
#% if probs is defined
# Limits and quantiles follow from an estimate and its standard error by survfit's rules.
survival_tables <- function(estimate, std_err) {
  limit <- function(side) suppressWarnings(normal_limit(estimate, std_err, side, {{ conf_type }}, {{ conf_level }}))
  values <- data.frame(estimate, std_err, lower = limit(-1), upper = limit(1))
  # quantile() allows for rounding error only if the curve reaches some probability, so it also gets 0.
  points <- function(p) c(t(rbind(quantile(modifyList(km, list(surv = p)), c(0, {{ probs }}), conf.int = FALSE))[, -1]))
  limits <- if ({{ conf_type }} == "none") list(lower = NA, upper = NA) else lapply(values[c("lower", "upper")], points)
  quantiles <- data.frame(group = rep(levels(groups), each = length({{ probs }})), prob = {{ probs }}, estimate = points(estimate), limits)
  c(curve_tables(values, c(1, 0, rep(if ({{ conf_type }} == "none") NA else 1, 2))), list(quantile = quantiles))
}
#% endif
