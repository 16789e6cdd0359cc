formula <- {{ formula }}
# Read the status as a factor whose first level is censoring.
response <- function(time, time2, event) {
  if (missing(event)) return(Surv(time, as_states(time2)))
  if (missing(time2)) Surv(time, as_states(event)) else Surv(time, time2, as_states(event))
}
as_states <- function(event) {
  if (is.character(event)) stop("Not run in R: the status is text")
  codes <- levels(factor(event))
  censored <- if (is.logical(event)) "FALSE" else if (anyNA(suppressWarnings(as.numeric(codes)))) codes[1] else "0"
  factor(event, union(censored, codes))
}
formula[[2]][[1]] <- quote(response)
frame <- model.frame(formula, d{{ given("weights", "cluster", "id", "istate") }})
# Unlike survival, cmprsk does not merge near ties, so they are merged here for both.
y <- aeqSurv(model.response(frame))
causes <- attr(y, "states")
ends <- y[, ncol(y) - 1]
status <- y[, "status"]
if (!any(status > 0)) stop("Not run in R: there are no events")
