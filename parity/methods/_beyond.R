beyond <- function(tau, end) tau > end + sqrt(.Machine$double.eps) * pmax(end, 1)  # by more than a near tie
