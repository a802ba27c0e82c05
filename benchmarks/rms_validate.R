# Prints the seconds that validate() takes, and its corrected AUC.
suppressPackageStartupMessages(library(rms))
given <- commandArgs(TRUE)
cohort <- read.csv(given[1], stringsAsFactors = TRUE)
terms <- setdiff(names(cohort), "label")
fit <- lrm(reformulate(terms, "label"), cohort, x = TRUE, y = TRUE, penalty = as.numeric(given[2]))
set.seed(1)
seconds <- system.time(capture.output(
  indexes <- validate(fit, B = as.integer(given[3]), bw = TRUE)
))[["elapsed"]]
cat(seconds, (indexes["Dxy", "index.corrected"] + 1) / 2)
