# Rscript haplo_em.R REPEATS GENOTYPES.csv...
# For each file, prints the median seconds of haplo.em alone, at its defaults (10 tries), and its
# log-likelihood, and writes its phases to GENOTYPES.csv.phases.
suppressMessages(library(haplo.stats))
arguments <- commandArgs(trailingOnly = TRUE)
for (path in arguments[-1]) {
  genotypes <- as.matrix(read.csv(path, colClasses = "character", na.strings = "")[, -1])
  seconds <- numeric()
  for (each in seq_len(as.integer(arguments[1]))) {
    began <- Sys.time()
    fit <- haplo.em(genotypes, miss.val = NA, control = haplo.em.control(iseed = 1))
    seconds <- c(seconds, as.numeric(Sys.time() - began, units = "secs"))
  }
  names <- do.call(paste, c(lapply(fit$haplotype, as.character), sep = "~"))
  phases <- data.frame(id = fit$subj.id, haplotype_1 = names[fit$hap1code], haplotype_2 = names[fit$hap2code])
  write.csv(phases[order(fit$subj.id, -fit$post), ], paste0(path, ".phases"), row.names = FALSE)
  cat(sprintf("%.6f %.6f\n", median(seconds), fit$lnlike))
}
