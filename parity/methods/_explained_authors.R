
# The authors' code, on a fit of its own. It takes a matrix of weights only for rows sorted by time, events first.
authors <- new.env()
source({{ analysis.authors_code }}, local = authors)
#% if censoring
sorting <- order(exit, -status)
Gmat <- sapply(times, G)[{% if censoring == "cox" %}sorting{% else %}1{% endif %}, ]
#% else
sorting <- seq_len(n)
#% endif
complete <- d[rownames(frame)[sorting], , drop = FALSE]
#% if model == "aalen_additive"
theirs <- aareg({{ formula }}, data = complete, x = TRUE, y = TRUE)
#% elif model == "aft"
theirs <- survreg({{ formula }}, data = complete, dist = {{ dist }}, x = TRUE, y = TRUE,
                  control = survreg.control(rel.tolerance = 1e-13, maxiter = 100))
#% else
theirs <- update(fit, data = complete, x = TRUE, y = TRUE, model = FALSE)
#% endif
result <- authors$re(theirs{% if censoring %}, Gmat = Gmat{% endif %})
values <- function(from, names) sapply(names, function(name) if (length(from[[name]])) from[[name]] else NA, simplify = FALSE)
#% if model == "aalen_additive"
tables$authors <- values(result, c("Re", "C"))
#% else
tables$authors <- values(result, c("Re", "se", "sen0", "C"{% if model == "cox" %}, "Re.fix", "Re.imp", "nd"{% endif %}))
tables$authors_summary <- values(eval(quote(summary(result, band = 5)), list(result = result), authors), c("times", "Rti", "dRti"))
#% endif
