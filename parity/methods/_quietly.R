#% if weights or cluster or id or (robust is defined and robust) or "cluster(" in formula
# Rounding error where a value is 0 (known difference rounding-residue) can set off these two warnings inside survfit.
quietly <- function(call) withCallingHandlers(call, warning = function(w) {
  if (conditionMessage(w) %in% c("NaNs produced", "collapsing to unique 'x' values")) invokeRestart("muffleWarning")
})
#% else
quietly <- identity
#% endif
