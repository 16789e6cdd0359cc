fit <- coxph({{ formula }}, data = d{{ given("weights", "cluster", "id", "robust") }},
             ties = {{ ties }}, control = cox_control, model = TRUE)
