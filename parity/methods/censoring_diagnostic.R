#% include "_censoring_model.R"
if (!censored) stop("Not run in R: no row is censored")
y <- reversed(y)
#% include "_censoring.R"
result <- survival_tables(km$surv, km$surv * km$std.err)
#% include "_cox_coefficients.R"
out$term_tests <- term_tests(Filter(length, lapply(fit$assign, function(k) k[!aliased[k]])))
c(result, out[c("coefficients", "vcov", "fit", "term_tests")])
