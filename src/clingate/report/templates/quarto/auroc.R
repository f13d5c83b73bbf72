# Recomputes each overall AUROC and its 95% interval with pROC, and compares them with scorecard.csv.
#
#   Rscript auroc.R ROWS.csv                          rows from `clingate report DIR --export ROWS.csv`
#   Rscript auroc.R FILE.csv LABEL SCORE [PATIENT]    the file given to `clingate check predictions`
#
# Exit 0: all agree. 1: some differ. 2: bad input. It prints no row, and writes no file.
# clingate resamples patients and this uses DeLong's variance, so the intervals are close and not equal.

VALUE_TOLERANCE <- 1e-9
INTERVAL_TOLERANCE <- 0.005

# `risks` has a column for each training seed. The AUROC is the mean over them.
auroc_with_interval <- function(label, risks, patient) {
  # The direction is fixed: left to itself, pROC would turn round a model that is worse than chance.
  curves <- lapply(seq_len(ncol(risks)), function(k) pROC::roc(label, risks[, k], levels = 0:1, direction = "<"))
  values <- vapply(curves, function(curve) as.numeric(pROC::auc(curve)), 0)
  seeds <- length(values)
  # The seeds are tested on the same patients, so their errors covary.
  covariance <- Vectorize(function(i, j) {
    if (i < j) 2 * pROC::cov(curves[[i]], curves[[j]], method = "delong")
    else if (i == j) pROC::var(curves[[i]], method = "delong")
    else 0
  })
  sampling <- mean(suppressWarnings(outer(seq_len(seeds), seq_len(seeds), covariance)))
  if (sampling > 0) sampling <- sampling * design_effect(label, risks, patient)
  training <- if (seeds > 1) stats::var(values) / seeds else 0
  freedom <- if (training > 0) (seeds - 1) * ((training + sampling) / training)^2 else Inf
  half <- stats::qt(0.975, freedom) * sqrt(training + sampling)
  c(value = mean(values), low = max(mean(values) - half, 0), high = min(mean(values) + half, 1))
}

# pROC takes rows to be independent. This is how much the variance grows when a patient has several.
design_effect <- function(label, risks, patient) {
  event <- label == 1
  # For each row, the share of the other class that it outscores.
  shares <- apply(risks, 2, function(risk) {
    (rank(risk) - stats::ave(risk, event, FUN = rank)) / ifelse(event, sum(!event), sum(event))
  })
  share <- rowMeans(shares)
  influence <- (share - stats::ave(share, event)) / ifelse(event, sum(event), -sum(!event))
  sum(rowsum(influence, patient)^2) / sum(influence^2)
}

# The named columns, whatever their case, as text.
read_columns <- function(path, columns) {
  if (!file.exists(path)) stop(path, ": There is no such file.")
  # Spreadsheets start a file with a byte order mark, and leave rows with only separators.
  lines <- sub("^\xef\xbb\xbf", "", readLines(path, warn = FALSE), useBytes = TRUE)
  lines <- lines[grepl("[^,;[:space:]]", lines, useBytes = TRUE)]
  for (separator in c(",", ";", "\t")) {
    header <- scan(text = c(lines, "")[1], what = "", sep = separator, strip.white = TRUE, quiet = TRUE)
    found <- match(columns, header)
    found[is.na(found)] <- match(tolower(columns), tolower(header))[is.na(found)]
    if (anyNA(found)) next
    table <- tryCatch(
      utils::read.csv(
        text = lines, sep = separator, header = FALSE, colClasses = "character", na.strings = character(),
        strip.white = TRUE, fill = FALSE
      ),
      error = function(error) stop(path, ": Its rows do not all have the same number of fields.")
    )
    return(stats::setNames(table[-1, found, drop = FALSE], columns))
  }
  stop(path, ": Its first line must name the columns ", paste(columns, collapse = ", "), ".")
}

read_rows <- function(arguments, reported) {
  path <- arguments[1]
  if (length(arguments) == 1) {
    rows <- read_columns(path, c("format", "scenario", "system", "seed", "row", "patient", "label", "risk"))
    if (any(rows$format != "1")) stop(path, ": This script reads exports of format 1.")
  } else {
    own <- read_columns(path, arguments[-1])
    if (nrow(reported) != 1) stop("The scorecard has several AUROCs, so it needs an export.")
    row <- seq_len(nrow(own))
    rows <- data.frame(
      scenario = rep(reported$scenario, nrow(own)), system = rep(reported$system, nrow(own)), seed = 0 * row,
      row = row, patient = if (length(arguments) == 4) own[[arguments[4]]] else row,
      label = own[[arguments[2]]], risk = own[[arguments[3]]]
    )
  }
  if (!nrow(rows)) stop(path, ": It has no rows.")
  number <- function(text) suppressWarnings(as.numeric(sub(",", ".", text, fixed = TRUE)))
  rows[c("label", "risk")] <- lapply(rows[c("label", "risk")], number)
  faulty <- which(!rows$label %in% 0:1 | !is.finite(rows$risk))
  if (length(faulty)) stop(path, ", row ", faulty[1], ": The label must be 0 or 1, and the risk a number.")
  rows
}

compare <- function(cell, rows) {
  ours <- as.numeric(cell[c("value", "low", "high")])
  rows <- rows[rows$scenario == cell$scenario & rows$system == cell$system, ]
  by_seed <- split(rows, rows$seed)
  theirs <- rep(NA_real_, 3)
  if (nrow(rows)) {
    first <- by_seed[[1]]
    if (!all(vapply(by_seed, function(each) identical(each$row, first$row), TRUE))) {
      stop("The seeds of ", cell$system, " have different rows. The export is damaged: make it again.")
    }
    theirs <- auroc_with_interval(first$label, do.call(cbind, lapply(by_seed, `[[`, "risk")), first$patient)
  }
  gap <- abs(theirs - ours)
  outcome <- if (!nrow(rows)) "no rows"
    else if (!isTRUE(gap[1] <= VALUE_TOLERANCE)) "AUROC differs"
    else if (!isTRUE(max(gap[2:3]) <= INTERVAL_TOLERANCE)) "interval differs"
    else "agrees"
  shown <- function(numbers) sprintf("%.6f (%.4f to %.4f)", numbers[1], numbers[2], numbers[3])
  data.frame(
    scenario = cell$scenario, system = cell$system, clingate = shown(ours), pROC = shown(theirs),
    interval_gap = sprintf("%.4f", max(gap[2:3])), outcome = outcome
  )
}

main <- function(arguments) {
  if (!length(arguments) %in% c(1, 3, 4)) stop("Give ROWS.csv, or FILE.csv LABEL SCORE [PATIENT].")
  if (!requireNamespace("pROC", quietly = TRUE)) stop("pROC is not installed.")
  script <- gsub("~+~", " ", sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)[1]), fixed = TRUE)
  columns <- c("scenario", "system", "metric", "of", "slice", "value", "low", "high")
  cells <- read_columns(file.path(dirname(script), "scorecard.csv"), columns)
  reported <- cells[cells$metric == "auroc" & cells$of == "" & cells$slice == "" & cells$value != "", ]
  if (!nrow(reported)) stop("The scorecard has no AUROC.")
  rows <- read_rows(arguments, reported)
  table <- do.call(rbind, lapply(seq_len(nrow(reported)), function(i) compare(reported[i, ], rows)))
  options(width = 200)
  print(table, row.names = FALSE, right = FALSE)
  as.integer(any(table$outcome != "agrees"))
}

# Under source(), only the functions are defined.
if (sys.nframe() == 0) {
  quit(status = tryCatch(main(commandArgs(trailingOnly = TRUE)), error = function(error) {
    message("auroc.R: ", conditionMessage(error))
    2
  }))
}
