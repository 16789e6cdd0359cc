
#% if kind == "aalen_additive"
steps <- fit$steps[, -1, drop = FALSE]
fitted <- fit$time
grain <- 2^-32{% if not authors %} * 2^ceiling(log2(fit$n_risk[1])){% endif %}

score_at <- function(t) {
#% if authors
  slope <- steps[max(findInterval(t, fitted), 1), ] * (t < fit$horizon)
#% else
  apart <- seq_along(fitted) - max(findInterval(t, fitted), 1)
  kernel <- pmax(1 - (apart / max({{ bandwidth }} * length(fitted), 2))^2, 0) * (apart != 0)
  slope <- colSums(steps * kernel * fit$n_risk)
#% endif
  # Scores that differ only by rounding error tie.
  round(c(sweep(x, 2, x[1, ]) %*% slope) / grain)
}
#% else
score_at <- function(t) eta
#% endif
#% if variance
method <- {{ variance }}
#% elif kind == "score"
method <- "jackknife"
#% elif kind == "aalen_additive"
method <- {{ "none" if authors else "jackknife" }}
#% else
method <- if ({{ authors }} || (is.null(model.weights(frame)) && !repeated)) "model" else "jackknife"
#% endif
#% if kind == "aft"
hazard <- function(t) {
  z <- (log(max(t, 0)) - lp) / fit$scale
  switch({{ dist }}, lognormal = -pnorm(-z, log.p = TRUE), loglogistic = -plogis(-z, log.p = TRUE),
         gengamma = -flexsurv::pgengamma(exp(z), 0, 1, fit$shape, lower.tail = FALSE, log.p = TRUE), exp(z))
}
#% endif

# G for every row, just before the time t, in the stratum s.
at_risk <- function(t, among = TRUE) sum(w[among & entry < t & t <= exit])
weighting <- {{ weighting }}
#% if not censoring and not moves and analysis.delayed
in_turn <- all(sapply(split(seq_along(unit), unit), function(i) all(sort(entry[i])[-1] >= head(sort(exit[i]), -1))))
if (repeated && in_turn) weighting <- "recurrent"
#% endif
#% if weighting == "cox"
if (!all(status == 1)) {
  if (ncol(y) == 3) stop("A model of censoring needs one row per subject.")
#% include "_cox_last_step.R"
  censoring <- if (ncol(x)) Surv(exit, 1 - status) ~ x + strata(group) else Surv(exit, 1 - status) ~ strata(group)
  lost <- with_last_step(coxph(censoring, weights = w, robust = FALSE, control = cox_control))
  base <- basehaz(lost, centered = FALSE)
  relative <- exp(c(x %*% replace(as.numeric(coef(lost)), is.na(coef(lost)), 0)))
}
chance <- function(s) function(t) if (all(status == 1)) rep(1, n) else
  exp(-relative * max(0, base$hazard[base$time < t & (if (nlevels(group) > 1) base$strata == s else TRUE)]))
#% else
chance <- function(s) {
  among <- group == s | weighting == "recurrent"
  times <- sort(unique(exit[among]))
  size <- sapply(times, at_risk, among)
  left <- sapply(times, function(t) at_risk(t, among & !(exit == t & status == 1)))
  if (weighting == "kaplan_meier") size <- size / c(1, head(cumprod(ifelse(left > 0, left / size, 1)), -1))
  function(t) rep(if (weighting == "none") 1 else size[times == t] / max(size), length(exit))
}
#% endif

# The formulas, at one event time after another. `slopes` gathers their derivatives by each case weight.
slopes <- matrix(0, length(exit), 2)
sums <- NULL
unseen <- c(gain = 0, possible = 0, n = 0)
all_pairs <- c(0, 0)
pair_sums <- function(i, v) rowSums(cbind(0, vapply(seq_along(i), function(k) {
  c(sum(v[k] * v[-k] * tanh(abs(eta[i[k]] - eta[i[-k]]) / 2)), sum(v[k] * v[-k])) / 2
}, c(0, 0))))
for (s in levels(group)) {
  G <- chance(s)
  times <- sort(unique(exit[group == s & status == 1 & w > 0]))
  members <- which(group == s)
  if (length(times)) members <- members[order(score_at(times[1])[members])]
  terms <- lapply(seq_along(times), function(j) {
    t <- times[j]
    i <- members[entry[members] < t & t <= exit[members]]
    score <- score_at(t)[i]
    if (is.unsorted(score)) { i <- i[order(score)]; score <- sort(score) }
    lower <- findInterval(score, score, left.open = TRUE) + 1
    upper <- findInterval(score, score) + 1
    below <- function(v) { v <- c(0, cumsum(v)); (v[lower] + v[upper]) / 2 } # a tie counts half
    v <- w[i]; u <- 1 / G(t)[i]; fails <- exit[i] == t & status[i] == 1
    first <- {% if authors %}exit[i] == t{% else %}fails{% endif %}

    rho <- 1 / 2 + (sum(v) - below(v)) * u
    null <- sum(rho * v) / sum(v)
    perfect <- 1 / 2 + sum((v * u)[first]) / 2
    a <- (null - rho) * u
    b <- if (abs(null - perfect) < 1e-13 * perfect) 0 * u else (null - perfect) * u
    failing <- sum((v * u)[fails])
    shift <- failing * (rho + below(v * u) - null) / sum(v)
    slopes[i, ] <<- slopes[i, ] + v * cbind(shift - below(v * u^2 * fails) + fails * a, shift - first * failing * u / 2 + fails * b)
    expected <- squared <- v / sum(v) * sum(v[fails]) # the null model's, for the bands of a jackknife
    if (method != "model") squared <- v / sum(v) * sum(v[fails]^2) * if (method == "none") NA else 1
#% if kind == "cox"
    else expected <- squared <- proportions(v * exp(eta[i] - max(eta[i]))){% if not authors %} * sum(v[fails]){% endif %}

#% elif kind == "aft"
    else expected <- squared <- v * (hazard(t) - hazard(c(0, times)[j]))[i]
#% endif
    c(time = t, n_event = sum(v[fails]), N = sum((v * a)[fails]), D = sum((v * b)[fails]), a = sum(a * expected),
      b = sum(b * expected), aa = sum(a^2 * squared), ab = sum(a * b * squared), bb = sum(b^2 * squared))
  })
  if (length(times)) sums <- rbind(sums, data.frame(stratum = s, do.call(rbind, terms)))
#% if kind == "cox"
  all_pairs <- all_pairs + pair_sums(which(group == s), w[group == s])
  if (length(times)) {
    i <- which(group == s & entry < max(times) & max(times) <= exit & status == 0)
    unseen <- unseen + c(pair_sums(i, w[i]{% if not authors %} / G(max(times))[i]{% endif %}) / 2, length(i))
  }
#% endif
}
if (!isTRUE(sum(sums$D) > 0)) stop("no event happens while another subject remains at risk")

delta <- function(m, n = m$a, d = m$b) sqrt(pmax(m$aa / d^2 - 2 * m$ab * n / d^3 + m$bb * n^2 / d^4, 0))
report <- function(m, among = NULL) {
  estimate <- ifelse(m$D == 0, NA, m$N / m$D)
  se <- if (is.null(among) || method != "jackknife") delta(m) else
    sqrt(sum(rowsum(slopes[among, 1] - estimate * slopes[among, 2], unit[among])^2)) / abs(m$D)
#% if kind == "aalen_additive" and not holdout and not authors
  se <- se * sqrt(2) # in sample, each event is also among those that rank the others
#% endif
  width <- qnorm((1 + {{ conf_level }}) / 2) * se
  data.frame(n_event = m$n_event, estimate, std_err = se + 0 * estimate,
             lower = pmax(estimate - width, pmin(estimate, -1)), upper = pmin(estimate + width, pmax(estimate, 1)))
}
total <- function(among) lapply(sums[among, -(1:2)], sum)
over_time <- function(gather) do.call(rbind, lapply({% if moves %}unique(sums$stratum){% else %}""{% endif %}, function(s) {
  own <- sums[s == "" | sums$stratum == s, ]
  data.frame(transition = s, time = sort(unique(own$time)), report(lapply(rowsum(own[-(1:2)], own$time), gather)))
}))
m <- total(TRUE)
tables <- list(
  measure = c(report(m, TRUE)[-1], generalized_c = (m$N / m$D + 1) / 2,
    std_err_observed = if (method == "model") delta(m, m$N, m$D) else NA, n_imputed = unseen[["n"]],
    re_fix = if (ncol(y) == 2) all_pairs[1] / all_pairs[2] else NA,
    re_imp = if ({{ kind != "cox" }} || ({{ authors }} && unseen[["n"]] == 0)) NA else (m$N + unseen[[1]]) / (m$D + unseen[[2]])),
  strata = transform(do.call(rbind, lapply(levels(group), function(s) {
    data.frame(stratum = s, report(total(sums$stratum == s), group == s))
  })), generalized_c = (estimate + 1) / 2),
  rows = rows_used(n)
)
