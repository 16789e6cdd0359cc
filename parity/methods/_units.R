# The independent units, and whether the variance is robust: survfit's rule.
clusters <- frame[startsWith(names(frame), "cluster(") | names(frame) == "(cluster)"]
unit <- c(clusters, frame[names(frame) == "(id)"], list(seq_len(nrow(y))))[[1]]
#% if robust is not defined
robust <- TRUE
#% elif robust is none
robust <- length(clusters) > 0 || any(w != floor(w)) || anyDuplicated(unit[y[, "status"] == 1]) > 0
#% else
robust <- {{ robust }}
if (!robust && length(clusters)) warning("The clusters are ignored.")
#% endif
