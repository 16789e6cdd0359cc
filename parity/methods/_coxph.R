#% if reference is defined and reference == "last"
options(contrasts = c("contr.SAS", "contr.SAS"))
#% endif
fit <- coxph({{ formula }}, data = d{{ given("weights", "cluster", "id", "robust") }},
             ties = {{ ties }}, control = cox_control, model = TRUE, x = TRUE)
#% if ties == "exact" and analysis.delayed
# R returns this kind of fit without its class and its method's name.
fit <- structure(modifyList(fit, list(method = "exact")), class = "coxph")
#% endif
#% if stopping is defined and stopping == "gradient"
# SAS stops at the first iterate where the score statistic, there, is below 1e-8 of the log-likelihood.
after <- function(k, ...) {
  changes <- list(..., control = modifyList(cox_control, list(iter.max = k)))
  suppressWarnings(eval(as.call(modifyList(as.list(fit$call), changes)), globalenv()))
}
for (k in seq_len(if (length(coef(fit))) fit$iter[1] else 0)) {
  stopped <- after(k)
  there <- after(0, init = replace(stopped$coefficients, is.na(stopped$coefficients), 0))
  if (there$score < 1e-8 * (abs(there$loglik[1]) + 1e-6)) {
    # A fit that runs out of iterations has no valid variance, so that comes from the evaluation at its estimate.
    parts <- intersect(c("var", "naive.var", "linear.predictors", "residuals"), names(there))
    fit[parts] <- there[parts]
    free <- !is.na(fit$coefficients)
    fit$coefficients[free] <- stopped$coefficients[free]
    fit$loglik[2] <- there$loglik[1]
    fit$wald.test <- coxph.wtest(fit$var[free, free], fit$coefficients[free], cox_control$toler.chol)$test
    break
  }
}
#% endif
