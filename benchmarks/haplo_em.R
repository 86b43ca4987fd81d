# Rscript haplo_em.R GENOTYPES.csv PHASES.csv REPEATS
# Prints the median seconds of haplo.em alone, at its defaults (10 tries), and its log-likelihood.
suppressMessages(library(haplo.stats))
arguments <- commandArgs(trailingOnly = TRUE)
table <- read.csv(arguments[1], colClasses = "character", na.strings = "")
genotypes <- as.matrix(table[, -1])
seconds <- numeric()
for (each in seq_len(as.integer(arguments[3]))) {
  began <- Sys.time()
  fit <- haplo.em(genotypes, miss.val = NA, control = haplo.em.control(iseed = 1))
  seconds <- c(seconds, as.numeric(Sys.time() - began, units = "secs"))
}
names <- do.call(paste, c(lapply(fit$haplotype, as.character), sep = "~"))
phases <- data.frame(id = fit$subj.id, haplotype_1 = names[fit$hap1code], haplotype_2 = names[fit$hap2code])
write.csv(phases[order(fit$subj.id, -fit$post), ], arguments[2], row.names = FALSE)
cat(sprintf("%.6f %.6f\n", median(seconds), fit$lnlike))
