#% set model = none
#% set kinds = ["cox"] * ("cox" in models) + ["aft"] * (models | list != ["cox"])
#% include "_model.R"
#% include "_scoring.R"
#% include "_predictions.R"
#% include "_losses.R"
#% include "_concordance.R"
models <- {{ models }}
fits <- lapply(models, function(model) if (model == "cox") fit else fit_aft(model))
times <- {% if times is none %}event_times(){% else %}sort(unique({{ times }})){% endif %}

horizon <- {{ horizon }}
if (is.null(horizon) && "cox" %in% models) horizon <- max(event_times())
paired <- function(k) list(estimate = if (is.na(k$concordance)) stop("No pair is comparable.") else k$concordance, influence = k$influence)
scores <- Map(fits, lapply(fits, predictions_of, frame), f = function(fit, predicted) list(
  harrell_c = paired(concordance_of(risk_of(fit), "n", NULL)), uno_c = paired(concordance_of(risk_of(fit), "n/G2", horizon)),
  r_e = with(paired(concordance_of(risk_of(fit), "n/G2", NULL)), list(estimate = 2 * estimate - 1, influence = 2 * influence)),
  brier = brier_of(predicted$survival(times), times), mae = time_error_of(predicted$median(), horizon)
))
column <- function(score, part = "estimate") sapply(scores, function(s) s[[score]][[part]])
# AIC() would count a survreg fit's aliased columns as parameters.
df <- sapply(fits, function(fit) sum(!is.na(coef(fit)))) + !models %in% c("cox", "exponential")
aic <- 2 * df - 2 * sapply(fits, function(fit) tail(fit$loglik, 1))
pairs <- expand.grid(score = names(scores[[1]]), model = seq_along(models)[-1], stringsAsFactors = FALSE)
gap <- function(part) Map(function(s, m) scores[[m]][[s]][[part]] - scores[[1]][[s]][[part]], pairs$score, pairs$model)
estimate <- as.numeric(gap("estimate"))
std_err <- as.numeric(lapply(gap("influence"), std_err_of))
# Scores that differ only by rounding, as when two models rank alike, do not differ. Nor do nearly tied times.
size <- abs(as.numeric(lapply(pairs$score, function(s) scores[[1]][[s]]$estimate)))
noise <- (size + pairs$score %in% c("harrell_c", "uno_c", "r_e")) * ifelse(pairs$score == "mae", 2^-26, 1e-13)
estimate[abs(estimate) < noise] <- 0
std_err[std_err < noise] <- 0
z <- ifelse(std_err > 0, estimate / std_err, NA)
width <- qnorm((1 + {{ conf_level }}) / 2) * std_err
list(
  models = list(
    model = models, df = df,
    aic = ifelse(models == "cox", NA, aic), partial_aic = ifelse(models == "cox", aic, NA),
    harrell_c = column("harrell_c"), uno_c = column("uno_c"),
    r_e = column("r_e"),
    brier = column("brier"), mae = column("mae"), rmse = column("mae", "rmse")
  ),
  differences = list(model = models[pairs$model], score = pairs$score, estimate = estimate, std_err = std_err,
                     statistic = z, p_value = 2 * pnorm(-abs(z)), lower = estimate - width, upper = estimate + width, size = size),
  rows = rows
)
