#% include "_states.R"
if (ncol(y) == 3) stop("cuminc has no delayed entry")
groups <- groups_of(formula, frame, with_strata = FALSE)
if (nlevels(groups) < 2) stop("there is only one group")
layers <- frame[startsWith(names(frame), "strata(")]
layer <- if (length(layers)) as.integer(strata(layers)) else rep(1, nrow(y))
tests <- cmprsk::cuminc(ends, status, as.integer(groups), layer, rho = {{ rho }})$Tests
statistic <- tests[match(seq_along(causes), rownames(tests)), "stat"]
# cuminc marks a singular covariance with a statistic of -1, and leaves out a cause that has no event.
statistic[statistic < 0] <- NA
if (anyNA(statistic)) warning("some causes have no test")
# cuminc's own p-value is 1 minus the lower tail, which loses the digits of a small one.
list(tests = list(cause = causes, statistic = statistic, df = rep(tests[1, "df"], length(causes)),
                  p_value = pchisq(statistic, tests[1, "df"], lower.tail = FALSE)),
     rows = rows_used(nrow(y)))
