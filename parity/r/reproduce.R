# R's numbers for the plan in this folder, from the original data files. Neither tausurv nor Python is needed.
#
#   Rscript reproduce.R FOLDER > results.csv
#
# FOLDER is the one in which the plan was written, since the paths below are relative to it. Without it, the data is
# looked for in the working folder, then in this script's, then in the one above that.
# The output has one row for each value: its analysis, quantity, keys and value. Per-subject values are left out.

.here <- dirname(gsub("~+~", " ", sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)), fixed = TRUE))
.folders <- c(head(commandArgs(TRUE), 1), ".", .here, file.path(.here, ".."))

.file <- function(path, sha256) {
  found <- Filter(file.exists, c(file.path(.folders, path), path))
  if (!length(found)) stop("Cannot find ", path, ". Run: Rscript reproduce.R FOLDER-OF-THE-PLAN", call. = FALSE)
  if (getRversion() < "4.5.0") message("This R has no sha256sum, so ", path, " is not checked against its hash.")
  else if (tools::sha256sum(found[1]) != sha256) stop(found[1], " is not the file that was validated.", call. = FALSE)
  found[1]
}

#% if "delimited" in formats
.read_delimited <- function(path, encoding, separator, skip, missing) {
  text <- iconv(list(readBin(path, "raw", file.size(path))), encoding, "UTF-8")
  d <- read.csv(text = gsub("\r\n?", "\n", sub("^\ufeff", "", text)), sep = separator, skip = skip, check.names = FALSE,
                colClasses = "character", na.strings = c("", missing), strip.white = TRUE, encoding = "UTF-8")
  d[rowSums(!is.na(d)) > 0, , drop = FALSE]
}

#% endif
#% if "xpt" in formats
# A SAS transport file, by the record layout in SAS's technical note TS-140, so that no package is needed.
.read_xpt <- function(path, encoding) {
  bytes <- readBin(path, "raw", file.size(path))
  after <- function(header) grepRaw(paste0("HEADER RECORD*******", header), bytes, fixed = TRUE) + 79
  text <- function(x) trimws(iconv(rawToChar(x[x != 0]), encoding, "UTF-8"))
  whole <- function(x) sum(as.integer(x) * 256^(rev(seq_along(x)) - 1))
  count <- as.integer(text(bytes[after("NAM") - 80 + 49:58]))
  fields <- lapply(after("NAM") + 140 * (seq_len(count) - 1), function(at) bytes[at + 1:140])
  widths <- vapply(fields, function(field) whole(field[5:6]), 0)
  body <- bytes[-seq_len(after("OBS"))]
  rows <- matrix(body[seq_len(length(body) %/% sum(widths) * sum(widths))], sum(widths))
  rows <- rows[, seq_len(max(which(colSums(rows != 0x20) > 0))), drop = FALSE]  # blanks pad the last record
  columns <- Map(function(field, end, width) {
    cells <- rows[end - width + seq_len(width), , drop = FALSE]
    if (whole(field[1:2]) == 2) return(apply(cells, 2, text))
    # IBM's floating point: a sign, a power of 16, and a fraction. A missing value has a mark, and no fraction.
    b <- rbind(matrix(as.integer(cells), width), matrix(0, 8 - width, ncol(cells)))
    fraction <- colSums(b[2:4, , drop = FALSE] / 256^(1:3)) + colSums(b[5:8, , drop = FALSE] / 256^(4:7))
    x <- ifelse(fraction == 0 & b[1, ] %% 128 != 0, NA, (1 - 2 * (b[1, ] > 127)) * fraction * 16^(b[1, ] %% 128 - 64))
    structure(x, seconds = grepl("DATETIME|8601DT", text(field[57:64])))
  }, fields, cumsum(widths), widths)
  long <- text(bytes[after("NAM") - 80 + 26:27]) == "V8"
  list2DF(setNames(columns, vapply(fields, function(field) text(field[if (long) 89:120 else 9:16]), "")))
}

#% endif
#% if "sas7bdat" in formats
.read_sas7bdat <- function(path) haven::read_sas(path)

#% endif
#% if "parquet" in formats
.read_parquet <- function(path) nanoparquet::read_parquet(path)

#% endif
#% if "excel" in formats
.read_excel <- function(path, sheet, skip, missing) {
  cells <- readxl::cell_limits(c(skip + 1, NA), c(NA, NA))
  d <- readxl::read_excel(path, sheet, cells, na = c("", missing), guess_max = 2^20, .name_repair = "minimal")
  d[rowSums(!is.na(d)) > 0, ]
}

#% endif
#% if "json" in formats or "ndjson" in formats
.dataset <- function(head, rows) {
  column <- function(j) unlist(lapply(rows, function(row) if (is.null(row[[j]])) NA else row[[j]]))
  list2DF(setNames(lapply(seq_along(head$columns), column), vapply(head$columns, `[[`, "", "name")))
}
.read_json <- function(path) (function(file) .dataset(file, file$rows))(jsonlite::read_json(path))
.read_ndjson <- function(path) {
  lines <- lapply(grep("\\S", readLines(path, encoding = "UTF-8", warn = FALSE), value = TRUE), jsonlite::parse_json)
  .dataset(lines[[1]], lines[-1])
}

#% endif
# The columns that the plan uses, each as a number, a logical, text or a factor. Blank text is missing.
.typed <- function(d, kinds) {
  list2DF(Map(function(name, kind) {
    x <- d[[match(name, trimws(names(d)))]]
    if (is.list(kind)) return(factor(as.character(x), levels = kind$levels))
    if (kind == "logical") return(as.logical(x))
    if (kind == "numeric") return(as.numeric(if (is.character(x)) chartr(",", ".", x) else x))
    # A number that the plan reads as text is one of SAS's dates.
    if (!is.null(attr(x, "seconds"))) x <- as.POSIXct("1960-01-01", "UTC") + c(x) * if (attr(x, "seconds")) 1 else 86400
    x <- trimws(as.character(x))
    replace(x, x %in% "", NA)
  }, names(kinds), kinds))
}

.join <- function(d, on, other) {
  key <- function(x) do.call(paste, c(unname(x[on]), sep = "\r"))
  stopifnot(!anyDuplicated(key(other)), key(d) %in% key(other))
  cbind(d, other[match(key(d), key(other)), setdiff(names(other), on), drop = FALSE])
}

# An analysis's own filter. A level whose rows are all left out goes with them.
.rows <- function(d, condition) {
  list2DF(lapply(d, function(x) {
    kept <- x[which(condition)]
    if (is.factor(x)) factor(kept, levels = setdiff(levels(x), setdiff(x, kept))) else kept
  }))
}

.results <- list()
.analysis <- function(id, data, keys, code, spelling = list()) {
  rownames(data) <- NULL
  rm(list = ls(globalenv()), envir = globalenv())
  eval(.helpers, globalenv())
  said <- character()
  list2env(list(d = data, warnings_so_far = function() said), globalenv())
  settings <- options()
  on.exit(options(settings))
  tables <- tryCatch(withCallingHandlers(eval(code, globalenv()), warning = function(w) {
    said <<- union(said, trimws(conditionMessage(w)))
    invokeRestart("muffleWarning")
  }), error = function(e) message(id, ": R refused: ", conditionMessage(e)))
  for (text in said) message(id, ": R warned: ", text)
  as_text <- function(x) {
    if (!is.character(x) && !is.factor(x)) return(sprintf("%.17g", as.double(x)))
    Reduce(function(x, name) gsub(name, spelling[[name]], x, fixed = TRUE), names(spelling), as.character(x))
  }
  for (name in intersect(names(tables), names(keys))) {
    table <- lapply(tables[[name]], as_text)
    for (column in setdiff(names(table), keys[[name]])) if (length(table[[column]])) {
      rows <- c(list(analysis = id, quantity = paste0(name, ".", column), value = table[[column]]), table[keys[[name]]])
      .results[[length(.results) + 1]] <<- data.frame(rows, check.names = FALSE)
    }
  }
}

.helpers <- quote({
{{ helpers }}
})
eval(.helpers)

{{ steps }}

.header <- c(setdiff(unlist(lapply(.results, names)), "value"), "value")
.results <- lapply(.results, function(rows) replace(rows, setdiff(.header, names(rows)), "")[.header])
write.csv(do.call(rbind, .results), stdout(), row.names = FALSE)
