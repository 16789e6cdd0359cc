options(matprod = "internal")  # BLAS can give equal rows unequal scores, which would break their tie
#% if holdout is string
held_out <- subset(d, {{ holdout }} == 1)
d <- subset(d, {{ holdout }} == 0)
#% elif holdout
held_out <- d[seq_len(nrow(d)) %% {{ holdout }} == 0, , drop = FALSE]
d <- d[seq_len(nrow(d)) %% {{ holdout }} != 0, , drop = FALSE]
#% endif
#% if model == "cox"
fit <- coxph({{ formula }}, data = d{{ given("weights", "cluster", "id", "robust") }},
             ties = {{ ties }}, control = cox_control, model = TRUE, x = TRUE)
#% elif model == "aft"
fit <- survreg({{ formula }}, data = d{{ given("weights", "cluster", "robust") }}, dist = {{ dist }},
               control = survreg.control(rel.tolerance = 1e-13, maxiter = 100), model = TRUE, x = TRUE)
#% else
fit <- aareg({{ formula }}, data = d{{ given("weights") }}, model = TRUE, x = TRUE, y = TRUE)
#% endif
