# The MALDI paper's analysis, from imzML files to a pixel map. It takes a sheet of small cubes, and
# one more cube on which both passes over spectra are timed. It prints the seconds to that cube's
# mean spectrum, to the model, and to the cube's map, and then the number of peaks in the matrix.
Sys.setenv(TZ = "UTC")
suppressPackageStartupMessages({
  library(MALDIquant)
  library(MALDIquantForeign)
  library(caret)
  library(pls)
  library(e1071)
})
set.seed(0)
arguments <- commandArgs(trailingOnly = TRUE)
sheet <- read.csv(arguments[1])
cube <- arguments[2]
tolerance <- 0.002

seconds <- function(work) system.time(suppressWarnings(work))[["elapsed"]]
processed <- function(path) {
  importImzMl(path, verbose = FALSE) |>
    smoothIntensity(method = "SavitzkyGolay", halfWindowSize = 10) |>
    removeBaseline(method = "TopHat", halfWindowSize = 100) |>
    calibrateIntensity(method = "TIC")
}
mean_of <- function(path) averageMassSpectra(processed(path), method = "mean")
peaks_of <- function(spectra) detectPeaks(spectra, method = "MAD", halfWindowSize = 20, SNR = 3)

means <- suppressWarnings(lapply(sheet$file, mean_of))
to_mean <- seconds(mean_of(cube))

to_model <- seconds({
  binned <- binPeaks(peaks_of(means), method = "strict", tolerance = tolerance)
  heights <- intensityMatrix(filterPeaks(binned, minFrequency = 0.25), means)
  masses <- setNames(attr(heights, "mass"), paste0("peak", seq_len(ncol(heights))))
  x <- setNames(as.data.frame(heights), names(masses))[sheet$split == "train", ]
  y <- factor(sheet$label[sheet$split == "train"])
  steps <- modifyList(caretFuncs, list(fit = function(x, y, ...) {
    train(x, y, "pls", preProcess = c("center", "scale"), tuneGrid = data.frame(ncomp = 3),
          trControl = trainControl("none"))
  }))
  control <- rfeControl(steps, method = "repeatedcv", number = 10, repeats = 2)
  chosen <- pickVars(rfe(x, y, sizes = c(5, 10, 20, 40), rfeControl = control)$variables, 20)
  model <- best.svm(x[chosen], y, cost = c(0.1, 1, 10, 100), gamma = c(0.001, 0.01, 0.11, 1.11),
                    tunecontrol = tune.control(cross = 10, nrepeat = 2))
})

# A feature is the tallest peak within the tolerance of its mass, or else the spectrum there.
features_of <- function(spectrum, peaks) {
  vapply(masses[chosen], function(at) {
    near <- intensity(peaks)[abs(mass(peaks) / at - 1) <= tolerance]
    if (length(near)) return(max(near))
    around <- findInterval(at, mass(spectrum), all.inside = TRUE) + 0:1
    approx(mass(spectrum)[around], intensity(spectrum)[around], at, rule = 2)$y
  }, 0)
}
to_map <- seconds({
  spectra <- processed(cube)
  calls <- predict(model, t(mapply(features_of, spectra, peaks_of(spectra))))
  write.csv(data.frame(coordinates(spectra), calls), tempfile())
})
cat(to_mean, to_model, to_map, ncol(heights), "\n")
