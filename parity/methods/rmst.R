formula <- {{ formula }}
frame <- model.frame(formula, d{{ given("weights", "cluster", "id") }})
groups <- groups_of(formula, frame)
y <- aeqSurv(model.response(frame))
w <- if (is.null(model.weights(frame))) rep(1, nrow(y)) else model.weights(frame)
if (min(y[, 1]) < 0) stop("Not run in R: rows start before time 0")
if (all(w == 0)) stop("Not run in R: every weight is 0")
#% include "_units.R"
#% if robust and analysis.delayed
if (!length(clusters) && is.null(frame[["(id)"]])) stop("Not run in R: (start, stop] rows need id or cluster for a robust variance")
#% endif
# Discounting is a change of clock, so survfit's restricted mean serves for it too.
#% if discount
clock <- function(t) -expm1(-{{ discount }} * t) / {{ discount }}
#% else
clock <- identity
#% endif
members <- split(seq_len(nrow(y)), groups)
fits <- lapply(members, function(i) survfit(y[i] ~ 1, weights = w[i], robust = FALSE, conf.type = "none", timefix = FALSE))
#% if weights and analysis.delayed
# survfit takes weights out of its sums again, and leaves rounding error where all at risk fail. The square root in
# se(rmean) would magnify that to 1e-8.
fits <- lapply(fits, function(fit) {
  emptied <- fit$n.event > 0 & abs(fit$n.risk - fit$n.event) < 1e-13 * max(w)
  fit$n.risk[emptied] <- fit$n.event[emptied]
  fit$surv[cumsum(emptied) > 0] <- 0
  fit
})
#% endif

# survfit would carry a curve on past its data.
ends <- sapply(members, function(i) max(0, y[i, ncol(y) - 1][w[i] > 0]))
limit <- min(Inf, ends[sapply(fits, function(fit) min(fit$surv) > 0)])
tau <- {% if tau is none %}min(limit, max(ends)){% else %}{{ tau }}{% endif %}
#% include "_beyond.R"
if (beyond(max(tau), limit)) stop("Not run in R: tau is outside the follow-up")

printed <- lapply(fits, function(fit) {
  fit <- survfit0(fit)
  fit$time <- clock(fit$time)
  {{ value }} * sapply(clock(tau), function(end) summary(fit, rmean = end)$table[c("rmean", "se(rmean)")])
})
estimate <- lapply(printed, function(p) p[1, ])
variance <- lapply(printed, function(p) p[2, ]^2)
covariance <- lapply(variance, `*`, 0)
if (robust) {
  # se(rmean) is never robust (known difference rmean-not-robust), so this sums survfit's jackknife residuals by unit.
  influence <- Map(members, fits, f = function(i, curve) {
    rows <- matrix(0, nrow(y), length(tau))
    if (!any(w[i] * y[i, "status"] > 0)) return(rowsum(rows, unit))
    own <- y[i]
    own[, -ncol(y)] <- clock(own[, -ncol(y)])
    fit <- do.call(survfit, list(own ~ 1, data = list(own = own), weights = w[i], id = seq_along(i),
                                 conf.type = "none", timefix = FALSE))
    # Once the curve is 0 nothing moves it, but the residuals would go on gathering rounding error.
    until <- pmin(tau, min(Inf, curve$time[curve$surv == 0]))
    rows[i, ] <- w[i] * sapply(clock(until), function(end) residuals(fit, times = end, type = "rmst", weighted = FALSE))
    {{ value }} * rowsum(rows, unit)
  })
  # Influences that cancel, as in a lone cluster, leave only rounding error.
  influence <- Map(function(u, size) sweep(u, 2, sqrt(colSums(u^2)) >= 1e-13 * size, `*`), influence, estimate)
  variance <- lapply(influence, function(u) colSums(u^2))
  covariance <- lapply(influence, function(u) colSums(u * influence[[1]]))
}

z <- qnorm((1 + {{ conf_level }}) / 2)
keys <- data.frame(group = rep(levels(groups), each = length(tau)), tau = tau)
means <- data.frame(keys, estimate = unlist(estimate), std_err = sqrt(unlist(variance)))
contrast <- function(g, name, estimate, centre, variance, back, slope) {
  se <- sqrt(pmax(variance, 0))
  statistic <- ifelse(se > 0, centre / se, NA)
  data.frame(group = levels(groups)[g], contrast = name, tau, estimate, std_err = slope * se, statistic,
             p_value = 2 * pnorm(-abs(statistic)), lower = back(centre - z * se), upper = back(centre + z * se))
}
against_first <- function(g) {
  a <- estimate[[1]]
  b <- estimate[[g]]
  rbind(
    contrast(g, "difference", b - a, b - a, variance[[g]] + variance[[1]] - 2 * covariance[[g]], identity, 1),
    contrast(g, "ratio", b / a, log(b / a), variance[[g]] / b^2 + variance[[1]] / a^2 - 2 * covariance[[g]] / (a * b), exp, b / a)
  )
}
list(
  means = transform(means, lower = estimate - z * std_err, upper = estimate + z * std_err),
  contrasts = if (nlevels(groups) > 1) do.call(rbind, lapply(2:nlevels(groups), against_first)) else contrast(1, "", 0, 0, 0, c, 0)[0, ],
  as_printed = data.frame(keys, std_err = unlist(lapply(printed, function(p) p[2, ]))),
  rows = rows_used(nrow(y))
)
