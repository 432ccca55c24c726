// Package sparse chooses a few columns out of many, for linear and logistic
// regression, and puts valid intervals on their coefficients.
//
// [Select] chooses the columns and needs no tuning. [Infer] chooses them on a
// random part of the rows and bootstraps the rest. Both rest on SVRG-HT, the
// variance-reduced hard thresholding of Li, Zhao, Arora, Liu and Haupt (2016),
// which [Descend] runs as published.
//
// Errors match those of package bootpath, and a bad value gives a
// [bootpath.DataError].
package sparse
