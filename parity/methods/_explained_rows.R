# The complete rows: their response, stratum, case weight, independent unit and score.
formula <- {{ formula }}
#% if risk and moves
states <- function(...) { # 0 is censored, and any other status is the state entered
  parts <- list(...)
  parts[[length(parts)]] <- local({ s <- parts[[length(parts)]]
    if (is.numeric(s)) factor(s, union(0, sort(s))) else if (is.logical(s)) factor(s, c(FALSE, TRUE)) else s })
  do.call(Surv, parts)
}
formula[[2]][[1]] <- quote(states)
#% endif
frame <- {% if risk %}model.frame(formula, d{{ given("risk", "weights", "cluster", "id", "istate") }}){% else %}rows_of(d){% endif %}

y <- aeqSurv(model.response(frame))
n <- nrow(frame)
specials <- function(name) grep(paste0("^", name, "\\("), names(frame), value = TRUE)
group <- groups_of(reformulate(c("1", specials("strata"))), frame)
w <- if (is.null(model.weights(frame))) rep(1, n) else model.weights(frame)
unit <- c(frame[intersect(c(specials("cluster"), "(cluster)", "(id)"), names(frame))], list(seq_len(n)))[[1]]
#% if risk
eta <- as.numeric(frame[["(risk)"]])
#% if moves
# Each row is at risk of every move that is ever made from its state.
from <- {% if istate %}factor(frame[["(istate)"]]){% else %}factor(rep("", n)){% endif %}

to <- factor(y[, "status"], seq_along(attr(y, "states")), attr(y, "states"))
made <- which(t(table(from, to)) > 0, arr.ind = TRUE)
copies <- lapply(made[, 2], function(a) which(as.integer(from) == a))
move <- rep(seq_along(copies), lengths(copies))
row <- unlist(copies)
group <- factor(move, labels = trimws(paste(levels(from)[made[, 2]], "\u2192", levels(to)[made[, 1]]), "left"))
y <- do.call(Surv, unname(c(as.data.frame(unclass(y)[row, -ncol(y), drop = FALSE]), list(y[row, "status"] == made[move, 1]))))
eta <- eta[row]; w <- w[row]; unit <- unit[row]
#% endif
#% else
if (!all(specials("strata") |> sapply(function(name) all(frame[[name]] %in% fitted_rows[[name]])) |> unlist())) {
  stop("The new data has a stratum that the fit did not see.")
}
x <- design_of(fit, frame)
x <- x[, colnames(x) != "(Intercept)", drop = FALSE]
#% if kind != "aalen_additive"
lp <- linear_of(fit, frame)
eta <- {% if kind == "aft" %}-{% endif %}lp
#% endif
#% endif
entry <- if (ncol(y) == 3) y[, 1] else rep(-Inf, nrow(y))
exit <- y[, ncol(y) - 1]
status <- y[, ncol(y)]
repeated <- max(rowsum(status, unit)) > 1
