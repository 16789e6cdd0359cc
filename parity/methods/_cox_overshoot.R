# On (start, stop] rows, coxph stops with an error where a Newton step overshoots into overflow, as for a very rare level.
# Shortened steps then lead it to a start near the maximum. `from` calls coxph with so many iterations.
or_by_short_steps <- function(fit, from) tryCatch(fit, error = function(e) {
  if (!grepl("exp overflow", conditionMessage(e))) stop(e)
  there <- null <- from(0)
  for (iteration in 1:20) {
    step <- c((if (is.null(there$naive.var)) there$var else there$naive.var) %*% there$first)
    there <- from(0, init = coef(there) + step / max(1, diff(range(there$x %*% step))))
  }
  found <- from(100, init = coef(there))
  found$loglik[1] <- null$loglik[1]
  modifyList(found, null["score"])
})
