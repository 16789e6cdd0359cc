#% set counting = analysis.delayed and "\"interval\"" not in response
#% if reference == "last"
options(contrasts = c("contr.SAS", "contr.SAS"))
#% endif
#% include "_aft_likelihood.R"

dist <- {{ dist }}
design <- z[, kept, drop = FALSE]
p <- length(kept)
parameters <- c(colnames(x), extra_names(dist))
estimated <- c(kept, ncol(x) + seq_along(extra_names(dist)))
# From the parameters of the centred and scaled design to those of the model.
back <- diag(c(1 / reach, 1, 1)[seq_along(parameters)], length(parameters))
back[1, seq_along(centre)] <- back[1, seq_along(centre)] - centre / reach
back <- back[, estimated, drop = FALSE]
tables <- list(rows = rows_used(n))

#% if dist == "gengamma" or counting
# flexsurvreg stops up to half a standard error short and adjusts its covariance, so Newton steps finish its fit.
columns <- data.frame(design[, seq_len(p) > intercept, drop = FALSE], check.names = FALSE)
names(columns) <- sprintf("z%d", seq_along(columns))
response <- if (delayed) Surv(exp(entry), exp(low), status) else ends
if (attr(y, "type") == "right") response <- Surv(exp(low), status)
flexible <- quietly(flexsurv::flexsurvreg(
  reformulate(c("1", names(columns)), "response"), data = cbind(columns, w), weights = w, hessian = FALSE,
  dist = switch(dist, exponential = "exp", lognormal = "lnorm", loglogistic = "llogis", dist)
))
fit <- list(converged = FALSE, loglik = -Inf)
if (length(flexible) && intercept) {
  b <- flexible$res.t[, "est"]
  slopes <- tail(b, p - 1)
  fit <- climb(dist, design, switch(dist, exponential = -b, weibull = , loglogistic = c(b[2], slopes, -b[1]),
                                    lognormal = c(b[1], slopes, b[2]), gengamma = c(b[1], slopes, b[2:3])))
  if (dist == "gengamma") fit <- highest(design, fit)
}
# With delayed entry a log-logistic likelihood can have several peaks, so flexsurvreg's is not taken on trust.
if (!fit$converged || dist == "loglogistic") {
  other <- maximum(dist, design)
  if (!fit$converged || other$converged && other$loglik > fit$loglik - 1e-6) fit <- other
}
direct <- FALSE
#% else
reference <- quietly(survreg({{ formula }}, data = d{{ given("weights", "cluster", "robust") }},
                             dist = dist, control = full_precision, model = TRUE, x = TRUE))
# Whether survreg is at the maximum is checked on the likelihood itself, since it can stop short without a word.
fit <- if (length(reference) && !anyNA(coef(reference)[kept])) {
  b <- replace(coef(reference), -kept, 0)
  b[1] <- b[1] + sum(centre * b)
  climb(dist, design, c((b * reach)[kept], if (dist != "exponential") log(reference$scale)))
}
direct <- isTRUE(fit$converged) && !fit$running && fit$first_gain < 1e-12
if (!isTRUE(fit$converged)) fit <- maximum(dist, design)
#% endif
tables$search <- list(converged = fit$converged)
if (!fit$converged) warning("The likelihood has no maximum that Newton's method can find.") else {
#% include "_aft_tables.R"
}
tables
