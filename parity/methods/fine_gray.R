#% include "_states.R"
if (ncol(y) == 3) stop("Not run in R: crr has no delayed entry")
# Rows without a censoring group go too, and the times are kept as they were given.
frame <- model.frame(formula, data = d{{ given("cengroup") }})
if (length(unlist(attr(terms(formula, c("strata", "cluster"), data = d), "specials"))) ||
    !is.null(model.offset(frame))) stop("Not run in R: crr takes no strata, clusters or offsets")
y <- model.response(frame)
x <- model.matrix(attr(frame, "terms"), frame)[, -1, drop = FALSE]
cause <- match(as.character({{ cause }}), attr(y, "states"))
if (identical(attr(y, "states"), "TRUE") && {{ cause }} == 1) cause <- 1
status <- y[, "status"]
# crr gets the chance to refuse a degenerate model itself.
decline <- function(reason) {
  cmprsk::crr(y[, "time"], status, x, failcode = if (is.na(cause)) -1 else cause)
  stop("Not run in R: the comparison, since ", reason)
}
if (!any(status %in% cause) || !ncol(x)) decline("there are no events of that cause, or no covariates")
group <- if (is.null(frame$`(cengroup)`)) rep(1, nrow(x)) else as.integer(factor(frame$`(cengroup)`))
term <- colnames(x)

# crr's convergence rule and its solve() depend on the columns' units, so they are scaled exactly, by powers of two.
# It also stops short once rounding hides the likelihood's gains. Two more of its own Newton steps finish the fit.
unit <- 2^round(log2(apply(x, 2, sd)))
if (!all(is.finite(unit) & unit > 0)) decline("a covariate is constant or infinite")
centre <- apply(x, 2, median)
z <- scale(x, centre, unit)
crr_at <- function(time) {
  run <- function(...) cmprsk::crr(time, status, z, cengroup = group, failcode = cause, ...)
  information <- run(maxiter = 0)$inf
  if (min(diag(information)) < 1e-10 || rcond(cov2cor(information)) < 1e-12) decline("a covariate is aliased")
  # Along an infinite coefficient the information can turn singular, so a failed run is cut shorter.
  for (most in seq(50, 5, by = -3)) if (is.list(fit <- try(run(gtol = 1e-12, maxiter = most), silent = TRUE))) break
  step <- function(fit) c(fit$invinf %*% fit$score)
  infinite <- abs(step(fit)) > 1e-3
  if (!any(infinite)) for (more in 1:2) if (max(abs(step(fit))) > 1e-14) fit <- run(init = fit$coef + step(fit), maxiter = 0)
  c(fit, list(infinite = infinite))
}
# The model depends on the times only through their order. crr does not, at time 0 and at near ties: it gets ranks then.
time <- aeqSurv(y)[, "time"]
untidy <- any(time == 0 | time != y[, "time"])
fit <- crr_at(if (untidy) match(time, sort(unique(time))) else time)
# On the times themselves it can also divide by a censoring curve of 0, and then has no answer.
unanswered <- function(e) list(coef = NA * fit$coef, var = NA * fit$var)
plain <- if (untidy) tryCatch(suppressWarnings(crr_at(y[, "time"])), error = unanswered) else fit
infinite <- fit$infinite
if (any(infinite)) warning("a coefficient may be infinite")
event_times <- sort(unique(time[status == cause]))
beta <- fit$coef / unit
risk <- exp(c(z %*% fit$coef))

# Each subject's influence, from Fine and Gray's sums, one event time after another: first on the score, and then on
# the baseline hazard at each of `times`.
influences <- function(times) {
  competing <- status != 0 & status != cause
  at_risk <- ave(time, group, FUN = function(t) rank(-t, ties.method = "max"))
  curves <- lapply(split(data.frame(time, status), group), function(own) {
    km <- survfit(Surv(time, status == 0) ~ 1, own, timefix = FALSE)
    stepfun(km$time, c(1, head(km$surv, -1), 0), right = TRUE)
  })
  uncensored <- unsplit(Map(function(curve, t) curve(t), curves, split(time, group)), group)
  rank <- lapply(split(seq_along(time), group), function(i) i[order(time[i])])
  # For each subject, the sum of the rows of its group that end before it, or else no later than it.
  earlier <- function(m, strictly) {
    for (i in rank) {
      sums <- apply(rbind(0, m[i, , drop = FALSE]), 2, cumsum)
      m[i, ] <- sums[findInterval(time[i], time[i], left.open = strictly) + 1, ]
    }
    m
  }
  eta <- q <- matrix(0, nrow(z), ncol(z) + length(times))
  drift <- matrix(0, ncol(z), length(times))
  for (t in event_times) {
    now <- vapply(curves, function(curve) curve(t), 0)[group]
    weight <- risk * ifelse(time >= t, 1, competing * now / uncensored)
    event <- time == t & status == cause
    mean <- colSums(weight * z) / sum(weight)
    integrand <- cbind(sweep(z, 2, mean), outer(rep(1 / sum(weight), nrow(z)), t <= times))
    eta <- eta + integrand * (event - weight * sum(event) / sum(weight))
#% if variance == "crr"
    counted <- ave(event + 0, group, FUN = sum)
#% else
    counted <- sum(event)
#% endif
    q <- q + (time <= t) * earlier(integrand * competing * weight * counted / sum(weight), strictly = TRUE)
    drift <- drift + outer(mean, t <= times) * sum(event) / sum(weight)
  }
  total <- eta + (status == 0) * q / at_risk - earlier((status == 0) * q / at_risk^2, strictly = FALSE)
  dfbeta <- total[, seq_along(term), drop = FALSE] %*% fit$invinf
  list(dfbeta = dfbeta, baseline = total[, -seq_along(term), drop = FALSE] - dfbeta %*% drift)
}
times <- as.numeric({{ times }})
#% if times is not none or (cengroup and variance == "full")
influence <- influences(times)
#% endif
#% if cengroup and variance == "full"
v <- crossprod(influence$dfbeta) / outer(unit, unit)
#% else
v <- fit$var / outer(unit, unit)
#% endif

v[infinite, ] <- v[, infinite] <- NA
finite <- function(values) ifelse(infinite, NA, values)
critical <- qnorm((1 + {{ conf_level }}) / 2)
se <- sqrt(diag(v))
brief <- function(fit) list(term = term, estimate = finite(fit$coef / unit), std_err = finite(sqrt(diag(fit$var)) / unit))
unless_infinite <- function(values) if (any(infinite)) NA * values else values
increment <- unless_infinite(fit$bfitj * exp(-sum(centre * beta)))
result <- list(
  coefficients = list(
    term = term, estimate = ifelse(infinite, Inf, 1) * beta, std_err = se, statistic = beta / se,
    p_value = 2 * pnorm(-abs(beta / se)), lower = beta - critical * se, upper = beta + critical * se,
    hazard_ratio = finite(exp(beta)), hazard_ratio_lower = exp(beta - critical * se),
    hazard_ratio_upper = exp(beta + critical * se)
  ),
  vcov = matrix_table(v, term),
  fit = list(loglik = fit$loglik, loglik_null = fit$loglik.null, aic = 2 * ncol(x) - 2 * fit$loglik, df = ncol(x),
             n_events = sum(status == cause), n_competing = sum(!status %in% c(0, cause))),
  baseline = list(time = event_times, increment = increment, estimate = cumsum(increment)),
  score_residuals = list(term = rep(term, each = length(event_times)), time = rep(event_times, ncol(x)),
                         value = unless_infinite(c(sweep(fit$res, 2, unit, "*"))),
                         spread = rep(apply(x, 2, sd), each = length(event_times))),
  crr_variance = brief(fit),
  plain_call = brief(plain),
  rows = rows_used(fit$n)
)
#% if times is not none

first <- seq_len(min(nrow(x), 5))
row <- as.integer(rownames(frame))[first] - 1
step <- findInterval(times, event_times) + 1
curves <- rbind(0, cmprsk::predict.crr(fit, z[first, , drop = FALSE])[, -1, drop = FALSE])
baseline <- c(0, cumsum(fit$bfitj))[step]
hazard <- c(outer(baseline, risk[first]))
spread <- c(vapply(first, function(i) {
  sqrt(colSums((influence$baseline + outer(c(influence$dfbeta %*% z[i, ]), baseline))^2)) / baseline
}, times))
spread[hazard == 0] <- 0
result$incidence <- c(list(row = rep(row, each = length(times)), time = rep(times, length(first))), lapply(list(
  estimate = c(curves[step, ]), std_err = exp(-hazard) * hazard * spread,
  lower = -expm1(-hazard * exp(-critical * spread)), upper = -expm1(-hazard * exp(critical * spread))
), unless_infinite))
own <- x[first, , drop = FALSE]
linear <- unless_infinite(c(own %*% beta))
linear_se <- sqrt(rowSums((own %*% v) * own))
result$linear <- list(row = row, estimate = linear, std_err = linear_se, lower = linear - critical * linear_se,
                      upper = linear + critical * linear_se)
result$dfbeta <- list(term = rep(term, each = length(first)), row = rep(row, ncol(x)),
                      value = unless_infinite(c(sweep(influence$dfbeta[first, , drop = FALSE], 2, unit, "/"))),
                      spread = rep(se, each = length(first)))
#% endif
result
