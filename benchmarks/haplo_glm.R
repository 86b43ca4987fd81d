# Rscript haplo_glm.R TABLE.csv FAMILY EFFECT MIN_FREQUENCY STEPS MIN_INFO
# The table has the trait y, any covariates, and two columns a locus, named as A.a1 and A.a2. STEPS is glm,
# score or both. Prints JSON: the seconds of haplo.glm and of haplo.score alone, and what they found.
suppressMessages(library(haplo.stats))
given <- commandArgs(trailingOnly = TRUE)
table <- read.csv(given[1], na.strings = "", colClasses = "character")
is_allele <- grepl("\\.a[12]$", names(table))
alleles <- as.matrix(table[is_allele])
others <- type.convert(table[!is_allele & names(table) != "id"], as.is = FALSE)
covariates <- setdiff(names(others), "y")
least <- as.numeric(given[4])
search <- haplo.em.control(iseed = 1)
spelt <- function(haplotypes) do.call(paste, c(lapply(as.data.frame(haplotypes), trimws), sep = "~"))
found <- list()
if (given[5] != "score") {
  data <- others
  data$g <- setupGeno(alleles, miss.val = NA)
  control <- haplo.glm.control(
    haplo.effect = substr(given[3], 1, 3), haplo.freq.min = least, haplo.min.info = as.numeric(given[6]), em.c = search
  )
  seconds <- system.time(fit <- haplo.glm(
    reformulate(c(covariates, "g"), "y"), family = get(given[2]), data = data, na.action = "na.geno.keep", control = control
  ))[["elapsed"]]
  terms <- sub("^g\\.", "", names(fit$coefficients))
  numbered <- grepl("^[0-9]+$", terms)
  terms[numbered] <- spelt(fit$haplo.unique)[as.integer(terms[numbered])]
  found$glm <- list(
    seconds = seconds, log_likelihood = fit$lnlike,
    term = sub("(Intercept)", "intercept", terms, fixed = TRUE),
    estimate = unname(fit$coefficients), se = unname(sqrt(diag(fit$var.mat))[seq_along(terms)])
  )
}
if (given[5] != "glm") {
  seconds <- system.time(test <- haplo.score(
    others$y, alleles, trait.type = given[2], miss.val = NA, skip.haplo = least, haplo.effect = given[3], em.control = search,
    offset = if (given[2] == "poisson") rep(1, nrow(others)) else NA,
    x.adj = if (length(covariates)) model.matrix(reformulate(covariates), others)[, -1] else NA
  ))[["elapsed"]]
  found$score <- list(
    seconds = seconds, statistic = drop(test$score.global), df = test$df,
    term = I(spelt(test$haplotype)), z = I(unname(test$score.haplo))
  )
}
cat(jsonlite::toJSON(found, auto_unbox = TRUE, digits = NA))
