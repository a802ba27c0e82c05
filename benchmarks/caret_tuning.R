# PLS elimination by caret, then a radial SVM's grid by e1071, on the folds in the table.
# Prints the seconds taken, then the mean accuracy over the whole grid.
suppressPackageStartupMessages({library(caret); library(pls); library(e1071)})
table <- read.csv(commandArgs(TRUE)[1])
x <- table[grep("^peak", names(table))]
y <- factor(table$label)
held <- unlist(lapply(table[grep("^fold", names(table))], function(f) split(seq_along(y), f)), FALSE)
used <- lapply(held, function(rows) seq_along(y)[-rows])
steps <- modifyList(caretFuncs, list(fit = function(x, y, ...) train(
  x, y, "pls", preProcess = c("center", "scale"), tuneGrid = data.frame(ncomp = 3),
  trControl = trainControl("none"))))

started <- Sys.time()
control <- rfeControl(steps, method = "cv", index = used, indexOut = held)
chosen <- x[pickVars(rfe(x, y, sizes = c(5, 10, 20, 40), rfeControl = control)$variables, 20)]
grid <- merge(data.frame(cost = c(0.1, 1, 10, 100)), data.frame(gamma = c(0.001, 0.01, 0.11, 1.11)))
accuracy <- apply(grid, 1, function(point) sapply(held, function(rows) {
  model <- svm(chosen[-rows, ], y[-rows], cost = point[["cost"]], gamma = point[["gamma"]])
  mean(predict(model, chosen[rows, ]) == y[rows])
}))
cat(as.numeric(Sys.time() - started, units = "secs"), format(mean(accuracy), digits = 12), "\n")
