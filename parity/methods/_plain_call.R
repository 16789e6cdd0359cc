# The call that a user of R would write, at R's own defaults, for its time alone.
call <- function() {
#% if analysis.method == "cox"
  coxph({{ formula }}, data = d{{ given("weights", "cluster", "id", "robust") }}, ties = {{ ties }})
#% elif analysis.method == "aft" and (dist == "gengamma" or analysis.delayed)
  flexsurv::flexsurvreg({{ formula }}, data = d{{ given("weights") }},
                        dist = switch({{ dist }}, loglogistic = "llogis", {{ dist }}))
#% elif analysis.method == "aft"
  survreg({{ formula }}, data = d{{ given("weights", "cluster", "robust") }}, dist = {{ dist }})
#% elif analysis.method == "logrank"
  survdiff({{ formula }}, data = d, rho = {{ rho }})
#% elif analysis.method == "aalen_johansen"
  survfit(states ~ {{ predictors }}, data = d{{ given("weights", "cluster", "id") }})
#% elif analysis.method == "rmst"
  summary(survfit({{ formula }}, data = d{{ given("weights", "cluster", "id", "robust") }}),
          rmean = {% if tau is none %}"common"{% else %}max({{ tau }}){% endif %})$table
#% else
  survfit({{ formula }}, data = d{{ given("weights", "cluster", "id", "robust") }})
#% endif
}
#% if analysis.method == "aalen_johansen"
states <- eval(quote({{ response }}), c(d, Surv = function(...) {
  parts <- list(...)
  status <- parts[[length(parts)]]
  if (!is.factor(status)) parts[[length(parts)]] <- factor(status, union(0, sort(status)))
  do.call(survival::Surv, parts)
}))
#% endif
seconds <- numeric()
while (length(seconds) < 5 && sum(seconds[-1]) < 0.25 && sum(seconds) < 5) {
  began <- Sys.time()
  call()
  seconds <- c(seconds, as.numeric(Sys.time() - began, units = "secs"))
}
list(call = list(seconds = min(seconds)))
