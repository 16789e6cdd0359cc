
# The rows to score: their response, weights, strata and independent units.
#% if holdout
frame <- rows_of(held_out)
rows <- list(n = nrow(frame), n_dropped = nrow(held_out) - nrow(frame))
#% else
frame <- fitted_rows
rows <- rows_used(nrow(frame))
#% endif
y <- aeqSurv(frame[[1]])
w <- if (is.null(model.weights(frame))) rep(1, nrow(y)) else model.weights(frame)
layer_of <- function(frame) {
  layers <- frame[startsWith(names(frame), "strata(")]
  if (length(layers)) do.call(paste, c(layers, sep = "\r")) else rep("all", nrow(frame))
}
layer <- layer_of(frame)
if (!all(layer %in% layer_of(fitted_rows))) stop("The new data has a stratum that the fit did not see.")
unit <- c(frame[clustering(names(frame)) | names(frame) == "(cluster)"], frame[names(frame) == "(id)"], list(seq_len(nrow(y))))[[1]]
std_err_of <- function(influence) sqrt(sum(rowsum(influence, unit)^2))

# From any model: a score that is high for early events.
risk_of <- function(fit) {
  if (!is.null(fit$steps)) return(c(design_of(fit, frame) %*% colSums(fit$steps * fit$n_risk)))
  if (inherits(fit, "coxph")) linear_of(fit, frame) else -linear_of(fit, frame)
}
concordance_of <- function(fit, timewt, ymax, cluster = NULL) {
  concordancefit(y, risk_of(fit), layer, w, ymax = ymax, timewt = timewt, reverse = TRUE, influence = 1,
                 cluster = cluster, timefix = FALSE, keepstrata = TRUE)
}
