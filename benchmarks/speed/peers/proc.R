# SCORES REPLICATES: the seconds that pROC's paired bootstrap takes.
suppressMessages(library(pROC))
given <- commandArgs(TRUE)
d <- read.csv(given[1])
curves <- lapply(d[c("a", "b")], function(score) roc(d$truth, score, levels = 0:1, direction = "<"))
replicates <- as.integer(given[2])
cat(system.time(roc.test(curves$a, curves$b, method = "bootstrap", boot.n = replicates, progress = "none"))[["elapsed"]])
