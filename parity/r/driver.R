# Runs one script on one data frame, and catches what R says. A script that is kept defines the helpers for the others.
local({
  helpers <- new.env(parent = globalenv())
  said <- character()
  helpers$warnings_so_far <- function() said

  as_column <- function(kind, x, levels) {
    x[is.nan(x)] <- NA
    switch(kind,
      numeric = x,
      logical = as.logical(x),
      text = levels[x],
      factor = structure(as.integer(x), levels = levels, class = "factor")
    )
  }
  as_table <- function(table) {
    lapply(table, function(x) if (is.character(x) || is.factor(x)) enc2utf8(as.character(x)) else as.double(x))
  }

  # Each script runs at the top level, as it would in a plain R session, and finds nothing of the script before.
  # Returns the data frame as R now holds it, in the form in which it travelled. `blank` is the sender's NaN.
  receive <- function(names, kinds, values, levels, blank) {
    rm(list = ls(globalenv(), all.names = TRUE), envir = globalenv())
    assign("d", list2DF(setNames(Map(as_column, kinds, values, levels), names)), globalenv())
    held <- get("d", globalenv())
    unname(Map(function(name, x, sent) {
      kind <- switch(class(x), character = "text", class(x))
      labels <- as.character(if (kind == "text") sent else attr(x, "levels"))
      x <- as.double(if (kind == "text") match(x, labels) else x)
      list(name = name, kind = kind, values = replace(x, is.na(x), blank), levels = labels)
    }, colnames(held), held, levels))
  }

  run <- function(script, keep) {
    scope <- if (keep) helpers else list2env(as.list(helpers), globalenv())
    settings <- options()
    if (!keep) on.exit(options(settings))
    said <<- character()
    note <- function(w) {
      said <<- union(said, trimws(conditionMessage(w)))
      invokeRestart("muffleWarning")
    }
    code <- tryCatch(parse(text = script, keep.source = FALSE, encoding = "UTF-8"), error = identity)
    if (inherits(code, "error")) return(list(fault = conditionMessage(code)))
    result <- tryCatch(withCallingHandlers(eval(code, scope), warning = note), error = identity)
    if (inherits(result, "error")) {
      # A function, argument, package or object that this R lacks says nothing about the input.
      # A script that needs a later version says so with stopifnot(packageVersion("survival") >= "3.8").
      lacking <- inherits(result, "packageNotFoundError") || startsWith(conditionMessage(result), "packageVersion(") ||
        grepl("could not find function|object .* not found|is not an exported object|unused argument|cannot allocate", conditionMessage(result))
      return(setNames(list(conditionMessage(result), said), c(if (lacking) "fault" else "error", "warnings")))
    }
    list(tables = lapply(result, as_table), warnings = said)
  }
  list(receive, run)
})
