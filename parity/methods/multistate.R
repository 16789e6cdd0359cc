#% include "_states.R"
if (ncol(y) == 3 && is.null(frame[["(id)"]])) stop("Not run in R: (start, stop] rows need id")
#% include "_multistate.R"
states <- multi$states
current <- as.integer(own$istate)
pair <- matrix(as.integer(unlist(strsplit(colnames(multi$cumhaz), ":"))), 2)
hazards <- order(pair[1, ], pair[2, ])
from <- states[pair[1, ]]
to <- states[pair[2, ]]
#% if transitions is not none
allowed <- matrix({{ transitions }}, 2)
if (!all(paste(from, to, sep = "\r") %in% paste(allowed[1, ], allowed[2, ], sep = "\r"))) stop("Not run in R: a move is not listed")
#% endif
initial <- function(x, k, g) if (is.null(x)) 0 else matrix(x, ncol = length(states), byrow = !is.matrix(x))[g, k]
# The standard error of the initial distribution, which is a weighted share of the rows then at risk.
initial_se <- function(k, g) {
  if (all(multi$p0 %in% 0:1)) return(0)
  counted <- w * (as.integer(groups) == g & ends >= multi$t0 & (starts < multi$t0 | multi$t0 == min(starts) & starts == multi$t0))
  sqrt(sum(rowsum(counted * ((current == k) - initial(multi$p0, k, g)), unit)^2)) / sum(counted)
}
curves <- function(times) by_group(seq_along(states), function(k, g) {
  j <- slots(multi, g)
  n_risk <- if (is.null(times)) multi$n.risk[j, k] else at_risk(as.integer(groups) == g & current == k, times)
  if (is.null(times)) times <- multi$time[j]
  step <- findInterval(times, multi$time[j])
  values <- rbind(with_limits(initial(multi$p0, k, g), initial_se(k, g)),
                  with_limits(multi$pstate[j, k], std_err("std.err", k, g), multi$lower[j, k], multi$upper[j, k]))
  data.frame(state = states[k], time = times, n_risk, n_event = since(multi$n.event[j, k], step),
             n_censor = since(multi$n.censor[j, k], step), values[step + 1, ])
})
intensity <- by_group(hazards, function(h, g) {
  j <- slots(multi, g)
  hazard <- multi$cumhaz[j, h]
  se <- std_err("std.chaz", match(colnames(multi$cumhaz)[h], colnames(spread$cumhaz)), g)
  # Before a curve's first event, survfit's value here can change from run to run.
  se[se < 1e-14 | hazard == 0] <- 0
  limit <- function(side) -log(normal_limit(exp(-hazard), exp(-hazard) * se, -side, {{ conf_type }}, {{ conf_level }}))
  data.frame(from = from[h], to = to[h], time = multi$time[j], n_risk = multi$n.risk[j, pair[1, h]],
             n_event = multi$n.transition[j, h], estimate = hazard, std_err = se, lower = limit(-1), upper = limit(1))
})
result <- list(
  curve = curves(NULL),
  intensity = intensity,
  transitions = list(from = from[hazards], to = to[hazards], n = multi$transitions[cbind(from, to)][hazards]),
  start = list(start_time = multi$t0, by_default = default_start),
  time_in_state = time_in(seq_along(states), unique(pair[1, from != to]), {{ tau }}),
  rows = rows_used(nrow(y))
)
#% if times is not none
result$at <- curves(sort(unique({{ times }})))
#% endif
result
