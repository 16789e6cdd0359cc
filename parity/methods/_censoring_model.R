formula <- {{ formula }}
frame <- model.frame(formula, d)
y <- aeqSurv(model.response(frame))
layers <- grep("^strata\\(", attr(terms(formula, data = d), "term.labels"), value = TRUE)
groups <- groups_of(reformulate(c("1", layers)), frame)
reversed <- function(y) Surv(y[, "time"], 1 - y[, "status"])
formula[[2]] <- call("reversed", formula[[2]])
censored <- any(y[, "status"] == 0)
#% include "_cox_last_step.R"
if (censored) fit <- with_last_step(coxph(formula, data = d, ties = {{ ties }}, control = cox_control, model = TRUE, x = TRUE))
