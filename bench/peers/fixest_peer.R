# Times fixest on one thread, with errors clustered by the first factor.
#
#   Rscript fixest_peer.R FILE FACTORS COLUMNS POISSON
#
# FILE holds float64 rows of the outcome, the factors' levels and the columns.
args <- commandArgs(TRUE)
factors <- paste0("f", seq_len(as.integer(args[2])))
columns <- paste0("x", seq_len(as.integer(args[3])))
names <- c("y", factors, columns)
cells <- readBin(args[1], "double", file.size(args[1]) / 8)
table <- as.data.frame(matrix(cells, ncol = length(names), byrow = TRUE, dimnames = list(NULL, names)))
table[factors] <- lapply(table[factors], as.integer)
formula <- as.formula(paste("y ~", paste(columns, collapse = " + "), "|", paste(factors, collapse = " + ")))
fixest::setFixest_nthreads(1)
fit <- if (args[4] == "true") fixest::fepois else fixest::feols
time <- system.time(fit(formula, table, cluster = ~f1, notes = FALSE))
cat(sprintf('{"seconds": %.3f}\n', sum(time[1:2])))
