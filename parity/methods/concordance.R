#% if risk or predicted_time
formula <- update({{ formula }}, ~ {{ risk or predicted_time }} + .)
k <- concordance(formula, data = d{{ given("weights", "cluster") }}, reverse = {{ risk is not none }})
#% else
#% include "_coxph.R"
k <- concordance(fit)
#% endif
width <- qnorm((1 + {{ conf_level }}) / 2) * sqrt(k$var)
list(
  concordance = list(estimate = k$concordance, std_err = sqrt(k$var),
                     lower = max(k$concordance - width, 0), upper = min(k$concordance + width, 1)),
  counts = list(kind = c("concordant", "discordant", "tied_score", "tied_time", "tied_both"),
                pairs = colSums(rbind(k$count))),
  rows = rows_used(k$n)
)
