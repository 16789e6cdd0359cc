
# The rows to score.
#% if holdout
frame <- rows_of(held_out)
rows <- list(n = nrow(frame), n_dropped = nrow(held_out) - nrow(frame))
#% else
frame <- fitted_rows
rows <- rows_used(nrow(frame))
#% endif
#% include "_rows.R"
if (!all(layer %in% layer_of(fitted_rows))) stop("The new data has a stratum that the fit did not see.")

# From any model: a score that is high for early events.
risk_of <- function(fit) {
  if (!is.null(fit$steps)) return(c(design_of(fit, frame) %*% colSums(fit$steps * fit$n_risk)))
  if (inherits(fit, "coxph")) linear_of(fit, frame) else -linear_of(fit, frame)
}
