#% include "_states.R"
if (ncol(y) == 3) stop("Not run in R: cuminc has no delayed entry")
groups <- groups_of(formula, frame, with_strata = FALSE)
if (nlevels(groups) < 2) stop("Not run in R: there is only one group")
layers <- frame[startsWith(names(frame), "strata(")]
layer <- if (length(layers)) as.integer(strata(layers)) else rep(1, nrow(y))
# cuminc does not return the scores' covariances, so their smallest eigenvalues are noted as it factorizes them.
cuminc <- cmprsk::cuminc
environment(cuminc) <- list2env(parent = environment(cuminc), list(qr = function(v, ...) {
  values <- eigen(v, only.values = TRUE)$values
  lowest <<- c(lowest, min(values) / max(abs(values), 1e-300))
  qr(v, ...)
}))
lowest <- NULL
# It leaves out the last group's score, and loses digits if that group is a small one. So the largest goes last.
code <- rank(tabulate(groups), ties.method = "first")[groups]
tests <- tryCatch(cuminc(ends, status, code, layer, rho = {{ rho }})$Tests, error = function(e) NULL)
# Events add nothing once one group alone is at risk, but cuminc can divide 0 by 0 there. Then it gets them as censored.
if (failed <- is.null(tests)) {
  second_last <- tapply(seq_along(ends), layer, function(i) sort(c(-Inf, tapply(ends[i], groups[i], max)), TRUE)[2])
  alone <- ends > second_last[as.character(layer)]
  # A stratum of one row, which adds nothing either, keeps cuminc going if no other event is left.
  lowest <- NULL
  tests <- cuminc(c(ends, 0), c(status * !alone, 1), c(code, 1), c(layer, 0), rho = {{ rho }})$Tests
}
indefinite <- lowest < -1e-12 & tests[, "stat"] >= 0
tests[indefinite, "stat"] <- NA
statistic <- tests[match(seq_along(causes), rownames(tests)), "stat"]
# cuminc marks a singular covariance with a statistic of -1, and leaves out a cause that has no event.
statistic[statistic < 0] <- NA
if (anyNA(statistic)) warning("some causes have no test")
# cuminc's own p-value is 1 minus the lower tail, which loses the digits of a small one.
list(tests = list(cause = causes, statistic = statistic, df = rep(tests[1, "df"], length(causes)),
                  p_value = pchisq(statistic, tests[1, "df"], lower.tail = FALSE)),
     answered = list(as_given = !failed, from_no_covariance = sum(indefinite)),
     rows = rows_used(nrow(y)))
