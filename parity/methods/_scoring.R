# The rows to score: their response, weights, strata and clusters, and the data behind them.
#% if holdout
frame <- model.frame(terms(fit), held_out{{ given("weights", "cluster", "id") }})
if (!is.null(fit$call$cluster)) {
  unit <- eval(fit$call$cluster, held_out)[match(rownames(frame), rownames(held_out))]
  frame <- frame[!is.na(unit), , drop = FALSE]
  frame[["(cluster)"]] <- unit[!is.na(unit)]
}
scored <- held_out[rownames(frame), , drop = FALSE]
rows <- list(n = nrow(frame), n_dropped = nrow(held_out) - nrow(frame))
#% else
frame <- fit$model
scored <- d[rownames(frame), , drop = FALSE]
rows <- rows_used(nrow(frame))
#% endif
y <- aeqSurv(frame[[1]])
w <- if (is.null(frame[["(weights)"]])) rep(1, nrow(y)) else frame[["(weights)"]]
layers <- frame[startsWith(names(frame), "strata(")]
layer <- if (length(layers)) strata(layers) else rep(1, nrow(y))
unit <- c(frame[names(frame) == "(cluster)"], frame[names(frame) == "(id)"], list(seq_len(nrow(y))))[[1]]

# From any model: a score that is high for early events, survival at some times, and the median.
risk_of <- function(fit) {
  score <- {% if holdout %}predict(fit, scored, type = "lp"){% else %}fit$linear.predictors{% endif %}

  if (inherits(fit, "coxph")) score else -score
}
survival_of <- function(fit, times) {
  if (!inherits(fit, "coxph")) return(outer(-risk_of(fit), times, function(m, t) 1 - psurvreg(t, m, fit$scale, fit$dist)))
  s <- summary(survfit(fit, scored, se.fit = FALSE), times = times, extend = TRUE)$surv
  matrix(s, nrow(y), length(times), byrow = TRUE)
}
median_of <- function(fit) {
  if (!inherits(fit, "coxph")) return(qsurvreg(0.5, -risk_of(fit), fit$scale, fit$dist))
  rep_len(c(quantile(survfit(fit, scored, se.fit = FALSE), 0.5, conf.int = FALSE)), nrow(y))
}
std_err_of <- function(influence) sqrt(sum(rowsum(influence, unit)^2))
concordance_of <- function(fit, timewt, ymax) {
  concordancefit(y, risk_of(fit), layer, w, ymax = ymax, timewt = timewt, reverse = TRUE, influence = 1,
                 keepstrata = if (timewt == "n") 10 else TRUE)
}
