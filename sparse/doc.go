// Package sparse chooses a few columns out of many, for linear and logistic
// regression, and puts valid intervals on their coefficients.
//
// For n rows and d columns it seeks the set of columns that minimises the extended BIC,
//
//	deviance + (log n + 2 log d) * (number of columns)
//
// or the set of a given size that has the least deviance.
//
// [Select] chooses the columns and needs no tuning. [Infer] chooses them on a
// random part of the rows and bootstraps the rest. Both rest on SVRG-HT, the
// variance-reduced hard thresholding of Li, Zhao, Arora, Liu and Haupt (2016),
// which [Descend] runs as published.
//
// Errors match those of package bootpath, and a bad value gives a
// [bootpath.DataError].
package sparse
