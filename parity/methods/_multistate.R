stopifnot(packageVersion("survival") >= "3.8")  # 3.5-8 lays out the multi-state result differently
groups <- groups_of(formula, frame)
starts <- if (ncol(y) == 3) y[, 1] else rep(-Inf, nrow(y))
w <- if (is.null(model.weights(frame))) rep(1, nrow(y)) else model.weights(frame)
if (!any(status * w > 0)) stop("Not run in R: no event has weight")
subject <- if (is.null(frame[["(id)"]])) seq_len(nrow(y)) else frame[["(id)"]]
unit <- c(frame[startsWith(names(frame), "cluster(") | names(frame) == "(cluster)"], list(subject))[[1]]
istate <- if (is.null(frame[["(istate)"]])) factor(rep("(s0)", nrow(y))) else factor(frame[["(istate)"]])
own <- data.frame(y, groups, w, subject = match(subject, subject), unit = match(unit, unit), istate)
if (anyDuplicated(unique(own[c("subject", "unit")])$subject)) warning("a subject is in several clusters")
# Rows go in by group, because survfit pairs the initial states with the wrong rows otherwise. Its warnings are of
# rounding error in its limits, and of subjects in several clusters even where there are none.
fit_to <- function(own, stated = TRUE, ...) suppressWarnings(survfit(
  y ~ groups, own[order(own$groups), ], weights = w, id = subject, cluster = unit, istate = if (stated) istate, timefix = FALSE, ...))
fit_own <- function(...) fit_to(own, !is.null(frame[["(istate)"]]), conf.int = {{ conf_level }},
                                conf.type = {{ "none" if conf_type == "arcsin" else conf_type }}, ...)  # it has no arcsine limits here
multi <- fit_own()
default_start <- multi$t0
# Where all subjects enter together, the curves begin then (known difference late-start).
if (ncol(y) == 3 && all(tapply(starts, own$subject, min) == min(starts)) && multi$t0 > min(starts)) multi <- fit_own(start.time = min(starts))
multi$n.risk[abs(multi$n.risk) < 1e-13 * max(w)] <- 0
own$istate <- survcheck(y ~ 1, own, id = subject, timefix = FALSE{% if istate is defined and istate %}, istate = istate{% endif %})$istate

# The same curves, with a censored row of weight 0 that adds each of `times` to their table. Events of weight 0 are
# taken out, because survfit's variance is 0/0 from the first that has nobody else at risk.
refit <- function(times = numeric()) {
  times <- c(times, max(ends) + 1)  # survfit and summary fail on a curve of one time
  copy <- rep(order(starts)[!duplicated(groups[order(starts)])], each = length(times))
  end <- rep(times, nlevels(groups))[starts[copy] < times]
  more <- own[c(seq_len(nrow(own)), copy[starts[copy] < times]), ]
  more$subject <- seq_len(nrow(more))
  more$w[more$subject > nrow(own)] <- 0
  more$y[more$subject > nrow(own), ncol(y) - 1] <- end
  more$y[more$w == 0, "status"] <- 0
  more <- more[more$y[, ncol(y) - 1] >= multi$t0, ]
  p0 <- unique(rbind(multi$p0))
  if (ncol(y) == 2) return(fit_to(more))
  fit_to(more, start.time = multi$t0, p0 = if (sum(p0 > 0) == 1) c(p0))
}
spread <- if (all(w > 0)) multi else refit()
if (any(w == 0)) multi$lower <- multi$upper <- NULL
std_err <- function(what, column, g) {
  if (is.na(column)) return(0 * slots(multi, g))
  spread[[what]][slots(spread, g), column][match(multi$time[slots(multi, g)], spread$time[slots(spread, g)])]
}
slots <- function(fit, g) if (is.null(fit$strata)) seq_along(fit$time) else which(rep(seq_along(fit$strata), fit$strata) == g)
by_group <- function(columns, f) do.call(rbind, lapply(seq_len(nlevels(groups)), function(g) {
  data.frame(group = levels(groups)[g], do.call(rbind, lapply(columns, f, g)))
}))
since <- function(x, step) vapply(seq_along(step), function(i) sum(x[seq_along(x) > c(0, step)[i] & seq_along(x) <= step[i]]), 0)
at_risk <- function(rows, times) vapply(times, function(t) sum(w[rows & starts < t & t <= ends]), 0)
# survfit's own limits, or the estimate itself where that has no variance beyond rounding error.
with_limits <- function(p, se, lower = NULL, upper = NULL) {
  p[abs(p - 1) < 1e-14] <- 1
  p[abs(p) < 1e-15] <- 0
  se[se < 1e-14] <- 0
  side <- function(given, sign) {
    value <- suppressWarnings(normal_limit(p, se, sign, {{ conf_type }}, {{ conf_level }}))
    value[p == 1 & se > 0 & {{ conf_type }} %in% c("log-log", "logit")] <- NA
    if (is.null(given)) value else ifelse(se > 0, given, value)
  }
  data.frame(estimate = p, std_err = se, lower = side(lower, -1), upper = side(upper, 1))
}

#% include "_beyond.R"
time_in <- function(states, unsettled, tau) {
  last <- tapply(ends * (w > 0), groups, max)
  open <- vapply(seq_along(last), function(g) sum(multi$pstate[max(slots(multi, g)), unsettled]) > 1e-15, NA)
  if (is.null(tau)) tau <- min(last[open], max(last))
  if (any(beyond(max(tau), last[open])) || min(tau) < multi$t0) stop("Not run in R: tau is outside the follow-up")
  fit <- refit(tau)  # summary() would interpolate the standard error at a tau that is not in the table
  means <- lapply(tau, function(t) summary(fit, rmean = t)$table)
  by_group(states, function(k, g) {
    read <- function(column) vapply(means, function(m) m[(k - 1) * nlevels(groups) + g, column], 0)
    width <- qnorm((1 + {{ conf_level }}) / 2) * read("se(rmean)")
    data.frame(state = fit$states[k], tau, estimate = read("rmean"), std_err = read("se(rmean)"),
               lower = read("rmean") - width, upper = read("rmean") + width)
  })
}
