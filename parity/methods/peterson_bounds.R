#% include "_copula.R"
curve_tables(data.frame(estimate = km$surv, peterson))
