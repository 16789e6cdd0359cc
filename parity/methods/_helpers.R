library(survival)
library(splines)
invisible(compiler::enableJIT(0))  # a script runs once, so compiling it takes longer than it saves
options(contrasts = c("contr.treatment", "contr.treatment"), na.action = "na.omit")
# The order of text levels, and so the reference level, is that of R in an English locale.
invisible(if (capabilities("ICU")) icuSetCollate(locale = "en_US") else Sys.setlocale("LC_COLLATE", "en_US.UTF-8"))

# R's defaults stop a few digits short of the maximum. These go on to 12 or 13 digits.
cox_control <- coxph.control(eps = 1e-12, toler.chol = 1e-13, toler.inf = sqrt(1e-9), iter.max = 100)

rows_used <- function(n) list(n = n, n_dropped = nrow(d) - n)

# Each complete row's group, in R's order. One variable's groups are named by its values, several's as "a=1, b=2".
groups_of <- function(formula, frame, with_strata = TRUE) {
  variables <- list()
  for (label in attr(terms(formula, data = d), "term.labels")) {
    term <- str2lang(label)
    special <- if (is.call(term)) deparse(term[[1]]) else ""
    if (special == "cluster" || (special == "strata" && !with_strata)) next
    for (part in if (special == "strata") as.list(term)[-1] else list(term)) {
      values <- suppressWarnings(eval(part, d, environment(formula)))
      variables[[deparse1(part, backtick = TRUE)]] <- factor(values[as.integer(rownames(frame))])
    }
  }
  if (length(variables) == 0) return(factor(rep("", nrow(frame))))
  if (length(variables) == 1) return(variables[[1]])
  code <- as.integer(strata(list2DF(variables)))
  first <- match(seq_len(max(code)), code)
  named <- Map(function(name, x) paste0(name, "=", x[first]), names(variables), variables)
  factor(code, labels = do.call(paste, c(unname(named), sep = ", ")))
}

# A matrix as a table with a row per element, by rows.
matrix_table <- function(m, names) {
  list(row = rep(names, each = length(names)), column = rep(names, length(names)), value = c(t(m)))
}

# The lower (side = -1) or upper (1) normal limit of a probability, on one of survfit's scales.
normal_limit <- function(p, se, side, type, level) {
  w <- side * qnorm((1 + level) / 2) * se
  value <- switch(type, none = NA * p, plain = p + w, log = p * exp(w / p),
    `log-log` = p^exp(w / (p * log(p))), logit = plogis(qlogis(p) + w / (p * (1 - p))),
    arcsin = sin(pmin(pmax(asin(sqrt(p)) + w / (2 * sqrt(p * (1 - p))), 0), pi / 2))^2)
  pmin(pmax(ifelse(w == 0 & !type %in% c("none", "arcsin"), p, value), 0), 1)
}
