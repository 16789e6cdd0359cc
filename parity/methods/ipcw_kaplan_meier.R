#% include "_censoring_model.R"
#% include "_censoring.R"
score <- if (censored) fit$linear.predictors else numeric(nrow(y))
risk <- exp(score)
base <- data.frame(time = 0, hazard = 0)
# basehaz refuses some interactions, so it gets the same model as one covariate whose coefficient is held at 1.
if (censored) base <- suppressWarnings(basehaz(centered = FALSE, coxph(
  reversed(y) ~ score + strata(groups), ties = {{ ties }}, init = 1, control = coxph.control(iter.max = 0, timefix = FALSE))))
# Each row is split at every censoring, and each piece gets the inverse of its chance of being uncensored at its start.
values <- by_group(function(g) {
  own <- data.frame(id = seq_len(nrow(y)), time = y[, "time"], status = y[, "status"], risk)[as.integer(groups) == g, ]
  hazard <- if (is.null(base$strata)) base else base[as.integer(base$strata) == g, ]
  pieces <- survSplit(Surv(time, status) ~ ., own, cut = unique(c(-2, own$time[own$status == 0])), zero = -1, timefix = FALSE)
  pieces$w <- exp(c(0, hazard$hazard)[findInterval(pieces$tstart, hazard$time) + 1] * pieces$risk)
  s <- survfit(Surv(tstart, time, status) ~ 1, pieces, weights = w, cluster = id, robust = TRUE, timefix = FALSE)
  step <- c(NA, which(s$n.event > 0))[findInterval(km$time[index == g], s$time[s$n.event > 0]) + 1]
  # survfit takes weights out of its sums again, so a curve that ends at 0 can keep a rounding error.
  ended <- km$surv[index == g] == 0
  events_by <- function(t) findInterval(t, s$time[s$n.event > 0])
  data.frame(estimate = ifelse(ended, 0, ifelse(is.na(step), 1, s$surv[step])), std_err = ifelse(ended | is.na(step), 0, s$std.err[step]),
             largest = max(1, pieces$w[events_by(pieces$time) > events_by(pieces$tstart)]))
})
c(survival_tables(values$estimate, values$std_err), list(weights = list(largest = max(values$largest))))
