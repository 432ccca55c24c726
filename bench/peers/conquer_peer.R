# Times conquer's median regression with asymptotic intervals, in CPU seconds.
#
#   Rscript conquer_peer.R FILE COLUMNS
#
# FILE holds float64 rows of the outcome, a cluster's number and the columns.
args <- commandArgs(TRUE)
rows <- matrix(readBin(args[1], "double", file.size(args[1]) / 8), ncol = 2 + as.integer(args[2]), byrow = TRUE)
x <- rows[, -(1:2)]
y <- rows[, 1]
invisible(loadNamespace("conquer"))
time <- system.time(conquer::conquer(x, y, 0.5, ci = "asymptotic"))
cat(sprintf('{"seconds": %.3f}\n', sum(time[1:2])))
