#% include "_censoring_model.R"
if (!censored) stop("no row is censored")
y <- reversed(y)
#% include "_censoring.R"
result <- survival_tables(km$surv, km$surv * km$std.err)
#% include "_cox_coefficients.R"
c(result, out[c("coefficients", "vcov", "fit")])
