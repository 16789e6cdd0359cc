formula <- {{ formula }}
frame <- model.frame(formula, d{{ given("weights") }})
groups <- groups_of(formula, frame)
y <- model.response(frame)
w <- if (is.null(model.weights(frame))) rep(1, nrow(y)) else model.weights(frame)
if (any(w != floor(w))) stop("Not run in R: cipoisson needs a count of events")
if (all(w == 0)) stop("Not run in R: every weight is 0")
begin <- if (ncol(y) == 3) y[, 1] else 0
end <- y[, ncol(y) - 1]
slack <- 1e-8 * min((end - begin)[end > begin], max(end - begin))  # what pyears takes for rounding error
# pyears leaves out the time outside the breaks, so they are extended to cover it.
edges <- {{ breaks }}
if (length(edges) == 0 || min(begin) < edges[1]) edges <- c(min(begin, 0), edges)
if (length(edges) < 2 || max(end) - max(edges) > slack) edges <- c(edges, Inf)
interval <- tcut(rep(0, nrow(y)), pmin(edges, .Machine$double.xmax), labels = seq_along(edges[-1]))
fit <- pyears(y ~ interval + groups, weights = w, scale = 1)
events <- c(fit$event)
exposure <- ifelse(c(fit$pyears) > 0, c(fit$pyears) / {{ per }}, NA)
limits <- matrix(cipoisson(events, c(fit$pyears) / {{ per }}, {{ conf_level }}), ncol = 2)
# pyears can count a row twice (known difference rows-counted-twice), so the rows are also counted here.
present <- function(group, from, to) sum(groups == group & begin < to & end - pmax(begin, from) > slack)
list(
  rates = data.frame(group = rep(levels(groups), each = length(edges) - 1), start = head(edges, -1), stop = edges[-1],
                     n = c(fit$n), n_event = events, person_time = c(fit$pyears), estimate = events / exposure,
                     std_err = sqrt(events) / exposure, lower = limits[, 1], upper = limits[, 2]),
  counted = list(n = mapply(present, rep(levels(groups), each = length(edges) - 1), head(edges, -1), edges[-1])),
  rows = rows_used(fit$observations)
)
