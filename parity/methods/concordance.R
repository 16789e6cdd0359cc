timewt <- {{ "n/G2" if weighting == "uno" else "n" }}
# With more than 10 strata, R's default fails on Uno's weights and loses the horizon, so the strata are kept.
#% if risk or predicted_time
formula <- update({{ formula }}, ~ {{ risk or predicted_time }} + .)
k <- concordance(formula, data = d{{ given("weights", "cluster") }}, reverse = {{ risk is not none }},
                 timewt = timewt, ymax = {{ horizon }}, keepstrata = TRUE)
rows <- rows_used(k$n)
#% elif holdout or id or model != "cox"
#% include "_model.R"
#% include "_scoring.R"
k <- concordance_of(fit, timewt, {{ horizon }}, unit)
#% else
#% include "_model.R"
k <- concordance(fit, timewt = timewt, ymax = {{ horizon }}, keepstrata = TRUE)
rows <- rows_used(k$n)
#% endif
width <- qnorm((1 + {{ conf_level }}) / 2) * sqrt(k$var)
list(
  concordance = list(estimate = k$concordance, std_err = sqrt(k$var),
                     lower = max(k$concordance - width, 0), upper = min(k$concordance + width, 1)),
  counts = list(kind = c("concordant", "discordant", "tied_score", "tied_time", "tied_both"),
                pairs = colSums(rbind(k$count))),
  rows = rows
)
