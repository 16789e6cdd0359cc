formula <- {{ formula }}
frame <- model.frame(formula, d)
groups <- groups_of(formula, frame, with_strata = FALSE)
#% if gamma or weighting != "logrank"
# survdiff does not have this weight, so this is the test's definition, written out.
y <- aeqSurv(model.response(frame))
if (attr(y, "type") != "right" || nlevels(groups) < 2) stop("The test needs right-censored times in two groups or more.")
layers <- frame[startsWith(names(frame), "strata(")]
observed <- expected <- numeric(nlevels(groups))
fit <- list(n = tabulate(groups), var = diag(0, nlevels(groups)))
for (rows in split(seq_len(nrow(y)), if (length(layers)) strata(layers) else 1)) {
  time <- y[rows, "time"]
  failed <- y[rows, "status"] == 1
  s <- peto <- 1
  for (t in sort(unique(time[failed]))) {
    n <- tabulate(groups[rows][time >= t], nlevels(groups))
    e <- tabulate(groups[rows][time == t & failed], nlevels(groups))
    peto <- peto * (1 - sum(e) / (sum(n) + 1))
    w <- switch({{ weighting }}, logrank = s^{{ rho }} * (1 - s)^{{ gamma }}, `gehan-breslow` = sum(n),
                `tarone-ware` = sqrt(sum(n)), `peto-peto` = peto, `modified-peto-peto` = peto * sum(n) / (sum(n) + 1))
    share <- n / sum(n)
    observed <- observed + w * e
    expected <- expected + w * sum(e) * share
    fit$var <- fit$var + w^2 * sum(e) * (sum(n) - sum(e)) / max(sum(n) - 1, 1) * (diag(share) - outer(share, share))
    s <- s * (1 - sum(e) / sum(n))
  }
}
# One group's score is minus the sum of the others'. Leaving out the one that varies most keeps the most digits.
rising <- order(diag(fit$var))
decomposed <- qr(fit$var[rising, rising][-length(rising), -length(rising), drop = FALSE])
score <- head((observed - expected)[rising], -1)
df <- decomposed$rank
fit$chisq <- sum(score * qr.coef(decomposed, score), na.rm = TRUE)
fit$pvalue <- pchisq(fit$chisq, df, lower.tail = FALSE)
#% else
fit <- survdiff(formula, data = d, rho = {{ rho }})
observed <- rowSums(as.matrix(fit$obs))
expected <- rowSums(as.matrix(fit$exp))
df <- sum(expected > 0) - 1
#% endif
# survdiff gives NaN without events, and rounding can hide a singular variance from it. Neither is a test.
if (!any(model.response(frame)[, "status"] == 1)) stop("Not run in R: there are no events")
if (qr(fit$var)$rank < sum(expected > 0) - 1) stop("Not run in R: the groups cannot be compared")
list(
  test = list(statistic = fit$chisq, df = df, p_value = fit$pvalue),
  groups = list(group = levels(groups), n = fit$n, observed = observed, expected = expected),
  vcov = matrix_table(fit$var, levels(groups)),
  rows = rows_used(sum(fit$n))
)
