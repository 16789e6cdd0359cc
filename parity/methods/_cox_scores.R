# R takes residuals as differences of running sums, which lose a digit for each tenfold between the hazards (known
# difference score-running-sums). Where those differ widely, the residuals are summed again, a risk set at a time.
differ_widely <- function(eta, n_events) !adrift() && diff(range(eta)) > log(1e4) && NROW(eta) * n_events < 1e8
residuals_by_risk_set <- function(y, failed, x, eta, w, stratum) {
  exit <- y[, ncol(y) - 1]
  entry <- if (ncol(y) == 3) y[, 1] else -Inf
  sums <- cbind(0, 0 * x)
  for (j in which(failed)) {
    i <- which(stratum == stratum[j] & entry < exit[j] & exit[j] <= exit)
    tied <- failed[i] & exit[i] == exit[j]
    risk <- exp(eta[i] - max(eta[i])) * (1 - {{ ties == "efron" }} * tied * sum(tied & i < j) / sum(tied))
    chance <- risk / sum(w[i] * risk)
    apart <- sweep(x[i, , drop = FALSE], 2, colSums(w[i] * chance * x[i, , drop = FALSE]))
    sums[i, ] <- sums[i, ] + cbind(1, apart) * (tied / sum(tied) - mean(w[i][tied]) * chance)
  }
  list(martingale = sums[, 1], score = sums[, -1, drop = FALSE])
}
sandwich <- function(fit, weighted_scores, units) crossprod(rowsum(weighted_scores %*% fit$naive.var, units))
variance_error <- function(given, v) max(0, abs(given - v) / sqrt(outer(diag(v), diag(v))), na.rm = TRUE)
# R's own values stand unless they are off in the tenth digit. Their error is then reported, per unit of hazard ratio.
lost_to <- function(eta, error) if (error > 1e-10) error / exp(min(diff(range(eta)), 700)) else 0
lost <- 0
