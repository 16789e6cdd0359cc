# Their response, weights, strata and independent units.
y <- aeqSurv(frame[[1]])
w <- if (is.null(model.weights(frame))) rep(1, nrow(y)) else model.weights(frame)
if (any(w < 0) || !any(w > 0)) stop("Weights must not be negative, nor all 0.")
layer_of <- function(frame) {
  layers <- frame[startsWith(names(frame), "strata(")]
  if (length(layers)) do.call(paste, c(layers, sep = "\r")) else rep("all", nrow(frame))
}
layer <- layer_of(frame)
unit <- c(frame[grepl("^cluster\\(|^\\(cluster\\)", names(frame))], frame[names(frame) == "(id)"], list(seq_along(w)))[[1]]
std_err_of <- function(influence) sqrt(sum(rowsum(influence, unit)^2))
