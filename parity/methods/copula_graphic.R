#% include "_copula.R"
copula <- generator({{ kendall_tau }})
#% if kendall_tau == 0
# Under independence the estimator must be survfit's Kaplan-Meier, with Greenwood's variance.
values <- data.frame(estimate = km$surv, std_err = km$surv * km$std.err)
#% else
# The infinitesimal jackknife: each row's effect on the shares at risk before and after each event, through the sum.
values <- by_group(function(g) {
  own <- y[as.integer(groups) == g]
  s <- graphic(g, copula)
  effect <- numeric(nrow(own))
  std_err <- numeric(length(s))
  for (j in which(km$n.event[index == g] > 0)) {
    t <- km$time[index == g][j]
    before <- own[, "time"] >= t
    after <- before & !(own[, "time"] == t & own[, "status"] == 1)
    effect <- effect + copula$slope(mean(after)) * (after - mean(after))
    if (!all(before)) effect <- effect - copula$slope(mean(before)) * (before - mean(before))
    std_err[j:length(s)] <- if (any(after)) sqrt(sum((effect / copula$slope(s[j]))^2)) / nrow(own) else NA
  }
  data.frame(estimate = s, std_err)
})
#% endif
c(survival_tables(values$estimate, values$std_err), list(copula = list(theta = copula$theta)))
