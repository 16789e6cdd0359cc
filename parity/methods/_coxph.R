#% if reference == "last"
options(contrasts = c("contr.SAS", "contr.SAS"))
#% endif
fit <- coxph({{ formula }}, data = d{{ given("weights", "cluster", "id", "robust") }},
             ties = {{ ties }}, control = cox_control, model = TRUE, x = TRUE)
#% if ties == "exact" and analysis.delayed
# R returns this kind of fit without its class and its method's name.
fit <- structure(modifyList(fit, list(method = "exact")), class = "coxph")
#% endif
#% if stopping == "gradient"
#% include "_cox_gradient.R"
#% endif
