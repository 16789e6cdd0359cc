#% if "cluster(" in formula
# survfit would make a curve for each level of a cluster() term, so the term goes to its cluster argument.
.cluster <- NULL
for (term in lapply(grep("^cluster\\(", labels(terms(formula, data = d)), value = TRUE), str2lang)) {
  .cluster <- eval(term[[2]], d)
  formula <- update(formula(terms(formula, data = d)), bquote(. ~ . - .(term)))
}
#% endif
