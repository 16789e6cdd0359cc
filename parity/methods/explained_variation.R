#% set authors = convention == "authors"
#% set moves = transitions or istate is not none
#% set kind = "score" if risk else model
#% set weighting = censoring or ("none" if moves else "kaplan_meier")
#% if not risk
#% include "_model.R"
#% if holdout
d <- held_out
rownames(d) <- NULL
#% endif
#% endif
#% include "_explained_rows.R"
#% include "_explained_definition.R"

#% if not authors and kind != "aalen_additive" and (weighting == "none" or (weighting == "kaplan_meier" and not analysis.delayed))
# With a fixed score and one G for all, R_E = 2 C - 1.
layer <- group
#% include "_concordance.R"
tables$concordance <- do.call(rbind, lapply(levels(group), function(s) {
  own <- group == s & w > 0
  if (!any(status[own] == 1) || sum(own) == 1) return(data.frame(stratum = s, estimate = NA, jackknife = NA))
  k <- concordance_of(eta, {{ "n" if weighting == "none" else "n/G2" }}, NULL, own)
  data.frame(stratum = s, estimate = 2 * k$concordance - 1, jackknife = 2 * sqrt(k$var))
}))
#% endif
#% if analysis.authors_code is defined
#% include "_explained_authors.R"
#% elif not recorded
tables$cumulative <- over_time(cumsum)
tables$local <- over_time(function(x) sapply(seq_along(x), function(j) if (j < 5) NA else sum(x[j - 0:4])))
#% endif
tables
