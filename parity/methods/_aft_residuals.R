# Residuals. Where residuals.survreg does not apply or errs, they follow from each row's derivatives.
displacement <- function(columns) {
  change <- spread(design, table, columns, dist)
  rowSums(change %*% fit$variance * change)
}
single <- list(
  working = -table[, "dg"] / table[, "ddg"], ldcase = displacement(c("dg", "ds", "dq")),
  ldresp = sigma^2 * displacement(c("ddg", "dsg", "dqg")), ldshape = displacement(c("dsg", "dds", "dsq"))
)
# On a generalized gamma's long side, or long after entry, the curvature can be smaller than its rounding error.
# Neither side's ratio is then read.
if (dist == "gengamma" || delayed) single$working[abs(table[, "ddg"]) < 1e-9 * max(abs(table[, "ddg"]))] <- NA
if (!delayed) {
  # The interval that holds the most probability has the same density at both ends.
  best <- ifelse(status == 2, high, low)
  for (i in which(status == 3)) {
    width <- (high[i] - low[i]) / sigma
    level <- function(a) max(min(error$d(a, q) - error$d(a + width, q), 1e100), -1e100)
    best[i] <- low[i] - sigma * uniroot(level, c(-width, 0), tol = 1e-15)$root
  }
  saturated <- ifelse(status %in% c(1, 3), row_loglik(dist, best, s, q), 0)
  single$response <- exp(best + shift) - exp(eta + shift)
  single$deviance <- sign(table[, "dg"]) * sqrt(2 * pmax(saturated - table[, "g"], 0))
}
dfbeta <- scores %*% fit$variance %*% t(back)
model_std_err <- sqrt(diag(back %*% fit$variance %*% t(back)))
dfbetas <- sweep(dfbeta, 2, model_std_err, "/")
if (trusted && steady) {
  for (type in names(single)) single[[type]] <- suppressWarnings(residuals(reference, type))
  single$deviance[is.nan(single$deviance)] <- 0  # the square root of a 0 that was rounded down
  dfbeta <- residuals(reference, "dfbeta")
  dfbetas <- residuals(reference, "dfbetas")
  table <- residuals(reference, "matrix")
}
if (attr(y, "type") %in% c("right", "counting")) {
  single$cox_snell <- -error$p((low - eta) / sigma, q, FALSE) + error$p((entry - eta) / sigma, q, FALSE)
  single$martingale <- status - single$cox_snell
}
by_row <- list(
  residuals = c(list(row = position), single, data.frame(table)),
  dfbeta = list(row = rep(position, length(parameters)), term = rep(parameters, each = n),
                dfbeta = c(dfbeta), dfbetas = c(dfbetas), model_std_err = rep(model_std_err, each = n))
)
tables <- c(tables, if (any(infinite)) lapply(by_row, lapply, head, 0) else by_row)
