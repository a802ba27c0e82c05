"""The published method: MALDIquant's peak matrix, PLS elimination, and a radial SVM."""
