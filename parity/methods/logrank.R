formula <- {{ formula }}
fit <- survdiff(formula, data = d, rho = {{ rho }})
frame <- suppressWarnings(model.frame(formula, d))
groups <- groups_of(formula, frame, with_strata = FALSE)
observed <- rowSums(as.matrix(fit$obs))
expected <- rowSums(as.matrix(fit$exp))
df <- sum(expected > 0) - 1
#% if gamma
# survdiff has no weight (1 - S)^gamma, so from here on this is the test's definition, written out.
y <- aeqSurv(model.response(frame))
layers <- frame[startsWith(names(frame), "strata(")]
observed <- expected <- numeric(nlevels(groups))
fit$var[] <- 0
for (rows in split(seq_len(nrow(y)), if (length(layers)) strata(layers) else 1)) {
  time <- y[rows, "time"]
  failed <- y[rows, "status"] == 1
  s <- 1
  for (t in sort(unique(time[failed]))) {
    n <- tabulate(groups[rows][time >= t], nlevels(groups))
    e <- tabulate(groups[rows][time == t & failed], nlevels(groups))
    w <- s^{{ rho }} * (1 - s)^{{ gamma }}
    share <- n / sum(n)
    observed <- observed + w * e
    expected <- expected + w * sum(e) * share
    fit$var <- fit$var + w^2 * sum(e) * (sum(n) - sum(e)) / max(sum(n) - 1, 1) * (diag(share) - outer(share, share))
    s <- s * (1 - sum(e) / sum(n))
  }
}
decomposed <- qr(fit$var)
df <- decomposed$rank
fit$chisq <- sum((observed - expected) * qr.coef(decomposed, observed - expected), na.rm = TRUE)
fit$pvalue <- pchisq(fit$chisq, df, lower.tail = FALSE)
#% endif
list(
  test = list(statistic = fit$chisq, df = df, p_value = fit$pvalue),
  groups = list(group = levels(groups), n = fit$n, observed = observed, expected = expected),
  vcov = matrix_table(fit$var, levels(groups)),
  rows = rows_used(sum(fit$n))
)
