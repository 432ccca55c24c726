package bootpath

import (
	"slices"

	"github.com/sgdboot/sgdboot/internal/fault"
)

func hasKeys(clusters []ClusterKey) bool {
	return slices.ContainsFunc(clusters, func(key ClusterKey) bool { return key.hash != 0 })
}

// oneWayOnly is the error of what cannot take two-way clusters.
func oneWayOnly(what string) error {
	return fault.Because(ErrConfig, "%s cannot take two-way clusters, and the rows have a SecondCluster", what)
}
