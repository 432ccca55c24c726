package bootpath_test

import (
	"fmt"
	"testing"

	"github.com/sgdboot/sgdboot/bootpath"
)

// Checkpoints and summaries hold these numbers, so a change would split the clusters that span an upgrade.
func TestKeysNeverChange(t *testing.T) {
	for want, keys := range map[uint64][]bootpath.ClusterKey{
		0xb800bd6c02472607: {bootpath.Key(0)},
		0xba1f03598dd83004: {bootpath.Key(1), bootpath.Key[int32](1), bootpath.Key[int64](1), bootpath.Key[uint](1), bootpath.Key[uint32](1), bootpath.Key[uint64](1)},
		0xcb30a855101ade54: {bootpath.Key(-1), bootpath.Key[int32](-1), bootpath.Key[int64](-1)},
		0xd29e025961bb3940: {bootpath.Key[int64](1 << 40)},
		0x9d87f8da6738a121: {bootpath.Key("")},
		0x38b273287fd099c2: {bootpath.Key("0")},
		0x6a486281bc02c205: {bootpath.Key("a")},
		0xe10308d6c465f220: {bootpath.Key("12345678")},
		0x15b78aac427e5ddd: {bootpath.Key("123456789")},
		0x47dd7977167cc6c4: {bootpath.Key("Z\u00fcrich, Bahnhofstrasse 1")},
	} {
		for _, key := range keys {
			if key.Hash() != want {
				t.Errorf("got %#x, want %#x", key.Hash(), want)
			}
		}
	}
}

func TestShortStringsAndSmallIntegersHaveKeysOfTheirOwn(t *testing.T) {
	owners := map[bootpath.ClusterKey]any{{}: "no cluster"}
	claim := func(key bootpath.ClusterKey, id any) {
		if other, taken := owners[key]; taken {
			t.Errorf("%#v has the key of %#v", id, other)
		}
		owners[key] = id
	}
	claimText := func(id string) { claim(bootpath.Key(id), id) }
	for i := -1 << 16; i <= 1<<16; i++ {
		claim(bootpath.Key(i), i)
	}
	for i := range 1 << 16 {
		claimText(string([]byte{byte(i), byte(i >> 8)}))
		if claimText(fmt.Sprintf("%08d", i)); i < 1<<8 {
			claimText(string([]byte{byte(i)}))
		}
	}
	claimText("")
	for length := 3; length <= 32; length++ {
		claimText(string(make([]byte, length)))
	}
}
