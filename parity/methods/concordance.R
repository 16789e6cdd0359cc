timewt <- {{ "n/G2" if weighting == "uno" else "n" }}
#% set plain = "strata(" not in predictors and not (weights and weighting == "uno") and not id
#% if (risk or predicted_time) and plain
formula <- update({{ formula }}, ~ {{ risk or predicted_time }} + .)
k <- concordance(formula, data = d{{ given("weights", "cluster") }}, reverse = {{ risk is not none }},
                 timewt = timewt, ymax = {{ horizon }})
rows <- rows_used(k$n)
#% elif risk or predicted_time
#% set given_column = risk or predicted_time
#% include "_given.R"
#% include "_concordance.R"
score <- {% if not risk %}-{% endif %}as.numeric(frame[[2]])
k <- concordance_of(score, timewt, {{ horizon }})
#% elif model == "cox" and plain and not holdout
#% include "_model.R"
k <- concordance(fit, timewt = timewt, ymax = {{ horizon }})
rows <- rows_used(k$n)
#% else
#% include "_model.R"
#% include "_scoring.R"
#% include "_concordance.R"
score <- risk_of(fit)
k <- concordance_of(score, timewt, {{ horizon }})
#% endif
width <- qnorm((1 + {{ conf_level }}) / 2) * sqrt(k$var)
list(
  concordance = list(estimate = k$concordance, std_err = sqrt(k$var),
                     lower = max(k$concordance - width, 0), upper = min(k$concordance + width, 1)),
  counts = list(kind = c("concordant", "discordant", "tied_score", "tied_time", "tied_both"),
                pairs = colSums(rbind(k$count))),
#% if weights and weighting == "uno"
  # Where it is wrong, R's answer for all the rows changes from run to run. So only whether it is the same is kept.
  all_rows = list(same = all(w > 0) || tryCatch(error = function(e) FALSE, isTRUE(all.equal(
    k$concordance, suppressWarnings(concordance_of(score, timewt, {{ horizon }}, among = TRUE)$concordance), tolerance = 1e-11)))),
#% endif
  rows = rows
)
