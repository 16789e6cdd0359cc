stopifnot(packageVersion("survival") >= "3.8")  # 3.5-8 lists a multi-state fit's terms differently
# R takes competing risks as a factor whose first level is censoring, and needs an id for each subject.
as_causes <- function(event) {
  if (is.character(event)) stop("the status is text")
  codes <- levels(as.factor(event))
  censored <- if (is.logical(event)) "FALSE" else if (anyNA(suppressWarnings(as.numeric(codes)))) codes[1] else "0"
  factor(event, intersect(union(censored, codes), c(censored, as.character(event[complete]))))
}
formula <- {{ formula }}
response <- match.call(Surv, formula[[2]])
status <- if (is.null(response$event)) "time2" else "event"
complete <- TRUE
response[[status]] <- call("as_causes", response[[status]])
formula[[2]] <- response
# A multi-state coxph looks for a strata() term at its variable's place, so such terms go first.
stratifying <- untangle.specials(terms(formula, "strata", data = d), "strata")$vars
for (term in rev(stratifying)) formula[[3]] <- call("+", str2lang(term), formula[[3]])
complete <- as.integer(rownames(model.frame(formula, d{{ given("weights", "cluster", "id") }})))
#% if reference == "last"
options(contrasts = c("contr.SAS", "contr.SAS"))
#% endif
#% if id is none
# Each row is a subject. That cannot be assumed for a robust variance of (start, stop] rows, which R then refuses.
subject <- seq_len(nrow(d))
#% endif
#% if robust is none and id is none
# The variance is robust where that of a single cause's model would be.
weight <- with(d, {{ weights }})[complete]
robust <- {{ cluster is not none }} || length(attr(terms(formula, "cluster", data = d), "specials")$cluster) > 0 ||
  any(as.numeric(weight) %% 1 != 0)
#% else
robust <- {{ robust is none or robust }}
#% endif
plain <- quote(coxph(formula, data = d{{ given("weights", "cluster", "id") }},
#% if id is none and not (robust and analysis.delayed and cluster is none and "cluster(" not in formula)
             id = subject,
#% endif
             robust = robust, ties = {{ ties }}, control = cox_control, model = TRUE, x = TRUE))
fit <- eval(replace(plain, "control", list(modifyList(cox_control, list(iter.max = 0)))))  # for its columns
offset <- if (is.null(model.offset(fit$model))) numeric(fit$n) else model.offset(fit$model)
w <- if (is.null(model.weights(fit$model))) rep(1, fit$n) else model.weights(fit$model)
strata_of <- fit$model[untangle.specials(terms(fit), "strata")$vars]
stratum <- if (length(strata_of)) as.integer(strata(strata_of)) else rep(1, fit$n)
# The multi-state fit centres a column over all the causes' copies of the rows, so one that is far from 0 loses digits,
# or overflows. The model is then fitted about the columns' means, which changes no coefficient.
centred <- scale(fit$x, scale = FALSE)
units <- if (robust) fit$model[intersect(c("(cluster)", "(id)"), names(fit$model))][[1]]
if (isTRUE(any(colMeans(fit$x)^2 > 100 * colMeans(centred^2)))) {
  who <- fit$model$`(id)`
  there <- coxph(fit$y ~ strata(stratum) + centred + offset(offset), weights = w, id = who, cluster = units,
                 robust = robust, ties = {{ ties }}, control = cox_control)
  fit$coefficients[] <- there$coefficients
  fit[c("var", "loglik", "call")] <- there[c("var", "loglik", "call")]
} else {
  fit <- eval(plain)
}
#% include "_cox_last_step.R"
fit <- with_last_step(fit)
causes <- attr(fit$y, "states")
beta <- matrix(replace(as.numeric(fit$coefficients), is.na(fit$coefficients), 0), ncol(fit$x), length(causes))
#% include "_cox_scores.R"
eta <- centred %*% beta + offset
if (!is.null(fit$naive.var) && differ_widely(eta, fit$nevent)) {
  again <- sandwich(fit, w * do.call(cbind, lapply(seq_along(causes), function(m) {
    residuals_by_risk_set(unclass(fit$y), fit$y[, "status"] == m, centred, eta[, m], w, stratum)$score
  })), units)
  if (lost <- lost_to(eta, variance_error(fit$var, again))) fit$var[] <- again
}
#% include "_cox_coefficients.R"
out$running_sums <- list(lost = lost)
fit$call <- plain
if (length(causes) < 2) stop("Not run in R: survfit, which cannot predict from a multi-state model of a single cause")
p <- ncol(fit$x)
out$coefficients$cause <- rep(causes, each = p)
columns <- lapply(fit$assign, function(k) setdiff(outer(k, p * (seq_along(causes) - 1), "+"), which(aliased)))
out$term_tests <- term_tests(Filter(length, columns))
out$fit$n_events <- sum(fit$y[, "status"] > 0)

# R gives no standard error for the curves, so the delta method is written out.
# An event adds w / S0 to its cause's hazard, where S0 is the risk set's sum.
delta_method <- function(i) {
  own <- stratum == stratum[i]
  y <- unclass(fit$y)[own, , drop = FALSE]
  exit <- y[, ncol(y) - 1]
  grid <- sort(unique(exit[y[, "status"] > 0]))
  if (!length(grid)) return(numeric(2 * length(times) * length(causes)))
  x <- sweep(fit$x[own, , drop = FALSE], 2, fit$x[i, ])
  from <- function(values, time) {
    sums <- apply(rbind(0, values[order(-time), , drop = FALSE]), 2, cumsum)
    sums[1 + length(time) - findInterval(grid, sort(time), left.open = TRUE), , drop = FALSE]
  }
  steps <- lapply(seq_along(causes), function(m) {
    values <- w[own] * exp(c(x %*% beta[, m]) + offset[own] - offset[i]) * cbind(1, x)
    sums <- from(values, exit) - if (ncol(y) == 3) from(values, y[, 1]) else 0
    event <- which(y[, "status"] == m)
    j <- match(exit[event], grid)
    by_time <- function(v) rowsum(rbind(as.matrix(v), matrix(0, length(grid), NCOL(v))), c(j, seq_along(grid)))
    gone <- {{ ties == "efron" }} * (ave(j, j, FUN = seq_along) - 1) / tabulate(j)[j]
    sums <- sums[j, , drop = FALSE] - gone * by_time(values[event, , drop = FALSE])[j, , drop = FALSE]
    h <- by_time(w[own][event])[j] / tabulate(j)[j] / sums[, 1]
    list(h = c(by_time(h)), variance = c(by_time(h / sums[, 1])), slope = -by_time(h / sums[, 1] * sums[, -1, drop = FALSE]))
  })
  total <- Reduce(`+`, lapply(steps, `[[`, "h"))
  before <- exp(-c(0, head(cumsum(total), -1)))
  share <- -expm1(-total) / total
  bend <- -pgamma(total, 2) / total^2
  unlist(lapply(seq_along(causes), function(k) sapply(times, function(t) {
    gain <- before * steps[[k]]$h * share * (grid <= t)
    later <- rev(cumsum(rev(gain))) - gain
    effect <- lapply(seq_along(causes), function(m) (grid <= t) * before * ((k == m) * share + steps[[k]]$h * bend) - later)
    gradient <- unlist(Map(function(e, step) colSums(e * step$slope), effect, steps))
    noise <- sum(unlist(Map(function(e, step) e^2 * step$variance, effect, steps)))
    c(sum(gain), sqrt(noise + c(gradient %*% fit$var %*% gradient)))
  })))
}

out$incidence <- empty("row", "cause", "time", "estimate")
out$delta_method <- empty("row", "cause", "time", "estimate", "std_err", "lower", "upper")
if (settled) {
  fit$coefficients[aliased] <- 0
  key <- rev(expand.grid(time = times, cause = causes, row = kept[chosen] - 1))
  # survfit fails if a stratum has a single follow-up time, or if strata() has a single level.
  single <- length(strata_of) && all(stratum == stratum[1]) ||
    any(tapply(fit$y[, ncol(fit$y) - 1], stratum, function(exit) all(exit == exit[1])))
  curves <- if (!single) tryCatch(survfit(fit, d[kept[chosen], , drop = FALSE]), error = function(e) {
    if (!grepl("interaction without the lower order effect", conditionMessage(e))) stop(e)
  })
  if (!is.null(curves)) {
    group <- if (is.null(curves$strata)) 1 else rep(seq_along(curves$strata), curves$strata)
    estimate <- unlist(lapply(seq_along(chosen), function(i) {
      own <- which(rep_len(group, length(curves$time)) == stratum[chosen[i]])
      state <- array(curves$pstate, c(length(curves$time), length(chosen), length(causes) + 1))[own, i, -1]
      rbind(0, matrix(state, length(own)))[1 + findInterval(times, curves$time[own]), ]
    }))
    out$incidence <- c(key, list(estimate = estimate))
  }
  delta <- matrix(unlist(lapply(chosen, delta_method)), 2)
  spread <- delta[2, ] * (delta[2, ] > 1e-14 * delta[1, ]) # an error that is lost in rounding gives no interval
  limit <- function(side) normal_limit(pmin(delta[1, ], 1), spread, side, {{ conf_type }}, {{ conf_level }})
  out$delta_method <- c(key, list(estimate = delta[1, ], std_err = delta[2, ], lower = limit(-1), upper = limit(1)))
}
out
