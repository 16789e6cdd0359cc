# concordance() fails on a stratum that missing values have emptied, so its engine is called. With over 10 strata, that
# fails on Uno's weights and loses the horizon unless it keeps them apart. An event of weight 0 puts its table of Uno's
# weights out of step with the event times (known difference uno-weightless-event), so rows of weight 0 are left out.
concordance_of <- function(risk, timewt, ymax, among = w > 0) {
  k <- concordancefit(y[among], risk[among], as.character(layer)[among], w[among], ymax = ymax, timewt = timewt, reverse = TRUE,
                      influence = 1, timefix = FALSE, keepstrata = TRUE)
  influence <- replace(0 * w, among, k$dfbeta)
  list(concordance = k$concordance, count = k$count, influence = influence, var = sum(rowsum(influence, unit)^2))
}
