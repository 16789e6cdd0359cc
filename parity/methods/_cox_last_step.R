adrift <- function() any(grepl("infinite|converge", warnings_so_far()))
# coxph stops once the log-likelihood has settled, which can leave the ninth digit of a coefficient unsettled. On many
# rows, rounding can also make it take its last step for a loss. So it goes on from its own estimate, with a coarser eps.
with_last_step <- function(fit) {
  free <- !is.na(fit$coefficients)
  if (!any(free) || adrift()) return(fit)
  changes <- list(init = replace(unname(fit$coefficients), !free, 0), control = modifyList(cox_control, list(eps = 1e-9)))
  there <- suppressWarnings(eval(as.call(modifyList(as.list(fit$call), changes)), parent.frame()))
  if (any(is.na(there$coefficients) == free)) return(fit)
  parts <- intersect(c("var", "naive.var", "linear.predictors", "residuals"), names(there))
  fit[parts] <- there[parts]
  fit$coefficients[free] <- there$coefficients[free]
  fit$loglik[2] <- there$loglik[2]
  fit
}
