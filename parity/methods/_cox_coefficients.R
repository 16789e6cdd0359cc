if (fit$nevent == 0) stop("Not run in R: the comparison, since there are no events and coxph has estimated nothing")
term <- as.character(names(coef(fit)))
named <- sub(";.*", "", grep("may be infinite", warnings_so_far(), value = TRUE))
infinite <- seq_along(term) %in% unlist(regmatches(named, gregexpr("[0-9]+", named)))
aliased <- is.na(as.numeric(coef(fit)))
unusable <- infinite | aliased
s <- summary(fit, conf.int = {{ conf_level }})
v <- matrix(as.numeric(fit$var), length(term))
v[unusable, ] <- v[, unusable] <- NA
part <- function(m, j) if (length(term)) ifelse(unusable, NA, m[, j]) else numeric()
limits <- if (length(term)) confint(fit, level = {{ conf_level }})
out <- list(
  coefficients = list(
    term = term, estimate = ifelse(infinite, Inf, 1) * as.numeric(coef(fit)), std_err = sqrt(diag(v)),
    statistic = part(s$coefficients, "z"), p_value = part(s$coefficients, "Pr(>|z|)"),
    lower = part(limits, 1), upper = part(limits, 2), hazard_ratio = part(s$conf.int, 1),
    hazard_ratio_lower = part(s$conf.int, 3), hazard_ratio_upper = part(s$conf.int, 4)
  ),
  vcov = matrix_table(v, term),
  fit = list(loglik = logLik(fit), loglik_null = fit$loglik[1], aic = AIC(fit), df = attr(logLik(fit), "df"),
             n_events = fit$nevent),
  rows = rows_used(fit$n)
)
# The rest depends on where iteration stopped if a coefficient is infinite, and is then left empty.
settled <- !any(infinite)
empty <- function(...) sapply(c(...), function(name) numeric(), simplify = FALSE)
kept <- as.integer(rownames(fit$model))
chosen <- unique(c(1, (fit$n + 1) %/% 2, fit$n))
#% if times is none
times <- sort(unique(fit$y[fit$y[, "status"] > 0, ncol(fit$y) - 1]))
times <- unique(times[1 + floor((length(times) - 1) * c(0, 0.25, 0.5, 1))])
#% else
times <- sort(unique({{ times }}))
#% endif
chi_square <- function(key, statistic, df) {
  statistic <- pmax(as.numeric(statistic), 0)
  c(key, list(statistic = statistic, df = df, p_value = ifelse(df > 0, pchisq(statistic, df, lower.tail = FALSE), NA)))
}
# coxph.wtest drops a coefficient whose variance is tiny beside another's, so it gets them in units of their errors.
quadratic_form <- function(vector, variance) {
  if (!all(diag(variance) > 0)) return(NA)
  test <- coxph.wtest(cov2cor(variance), vector / sqrt(diag(variance)), 1e-12)
  if (test$df == length(vector)) test$test else NA
}
wald <- function(k) if (settled) quadratic_form(coef(fit)[k], fit$var[k, k, drop = FALSE]) else NA
term_tests <- function(columns) chi_square(list(term = as.character(names(columns))), sapply(columns, wald), lengths(columns))
