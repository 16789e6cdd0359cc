# SAS stops at the first iterate whose score statistic is below 1e-8 of its log-likelihood. So R goes a step at a time.
free <- !is.na(fit$coefficients)
from <- function(beta, steps) {
  changes <- list(init = replace(unname(beta), !free, 0), control = modifyList(cox_control, list(iter.max = steps)))
  suppressWarnings(eval(as.call(modifyList(as.list(fit$call), changes)), globalenv()))
}
there <- if (any(free)) from(numeric(length(free)), 0)
for (iteration in seq_len(100 * any(free))) {
  last <- there
  for (steps in 1:20) { # more than one only where the step must be halved
    there <- from(from(last$coefficients, steps)$coefficients, 0)
    if (there$loglik[1] > last$loglik[1]) break
  }
  if (there$score < 1e-8 * (abs(there$loglik[1]) + 1e-6)) break
}
if (any(free)) {
  parts <- intersect(c("var", "naive.var", "linear.predictors", "residuals"), names(there))
  fit[parts] <- there[parts]
  fit$coefficients[free] <- there$coefficients[free]
  fit$loglik[2] <- there$loglik[1]
}
