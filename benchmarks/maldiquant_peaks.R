# Times MALDIquant from an imzML file to each pixel's peaks, with the paper method's settings.
# Prints the seconds taken, then the peaks a pixel. Start-up is not counted, nor is the first of
# its two files, on which R loads and compiles its code.
suppressPackageStartupMessages({
  library(MALDIquant)
  library(MALDIquantForeign)
})

peaks_of <- function(path) suppressWarnings(
  importImzMl(path, verbose = FALSE) |>
    smoothIntensity(method = "SavitzkyGolay", halfWindowSize = 10) |>
    removeBaseline(method = "TopHat", halfWindowSize = 100) |>
    calibrateIntensity(method = "TIC") |>
    detectPeaks(method = "MAD", halfWindowSize = 20, SNR = 3)
)

paths <- commandArgs(trailingOnly = TRUE)
invisible(peaks_of(paths[1]))
started <- Sys.time()
peaks <- peaks_of(paths[2])
cat(as.numeric(Sys.time() - started, units = "secs"), format(mean(lengths(peaks)), digits = 10), "\n")
