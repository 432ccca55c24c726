// Package absorb fits a linear or Poisson model beside factors with very many levels, whose columns it never forms.
//
// With D for the factors' dummies and W for the weights, the slopes are those of what is left of each column z,
//
//	z - D a,  where  D'W D a = D'W z
//
// The factor with most levels is eliminated exactly, by its means. The others are solved for by
// conjugate gradients, with many z side by side as lanes. Random lanes go through the same
// projection, and so give the leverages (Kline, Saggio and Sølvsten 2020) and the replicates of the effects.
package absorb
