# Fits two Gaussian states whose transitions depend on `dose`, from one start. Prints JSON.
suppressMessages(library(depmixS4))
series <- read.csv(commandArgs(TRUE)[1])
model <- depmix(
    x ~ 1, series, 2, transition = ~dose, ntimes = rle(series$sequence)$lengths,
    respstart = c(-0.5, 1.5, 2, 1.5), trstart = c(0.8, 0.2, 0, 0, 0.2, 0.8, 0, 0), instart = c(0.5, 0.5)
)
control <- em.control(tol = as.numeric(commandArgs(TRUE)[2]), crit = "absolute", random.start = FALSE)
seconds <- system.time(capture.output(fitted <- fit(model, verbose = FALSE, emcontrol = control)))[["elapsed"]]
# Both rows of log odds are against moving to the first state.
odds <- sapply(fitted@transition, function(each) each@parameters$coefficients[, 2])
found <- list(seconds = seconds, log_likelihood = as.numeric(logLik(fitted)), coefficients = c(odds[, 1], -odds[, 2]))
cat(jsonlite::toJSON(found, auto_unbox = TRUE, digits = NA))
