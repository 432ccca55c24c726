package table

import (
	"testing"

	"github.com/sgdboot/sgdboot/bootpath"
)

func TestClusterCellsKeepTheKeysThatCheckpointsHold(t *testing.T) {
	for cell, want := range map[string]bootpath.ClusterKey{"7": bootpath.Key("7"), "7.0": bootpath.Key("7"), "0": bootpath.Key("0"), ".0": bootpath.Key(0)} {
		if got := clusterKey([]byte(cell)); got != want {
			t.Errorf("%q has the key %v, want %v", cell, got, want)
		}
	}
}
