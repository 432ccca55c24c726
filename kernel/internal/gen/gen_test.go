package main

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"golang.org/x/arch/arm64/arm64asm"
)

func generated(t *testing.T) map[string]string {
	t.Helper()
	files, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestCommittedCodeIsCurrent(t *testing.T) {
	for path, want := range generated(t) {
		got, err := os.ReadFile(filepath.Join(kernelDir, path))
		if err != nil {
			t.Fatal(err)
		}
		if string(got) != want {
			t.Errorf("kernel/%s is stale: run go generate ./kernel", path)
		}
	}
}

func TestAVX2UsesOnlyItsOwnRegisters(t *testing.T) {
	foreign := regexp.MustCompile(`\b([XY](1[6-9]|[23]\d)|[ZK]\d+)\b`)
	if register := foreign.FindString(generated(t)[filepath.Join("amd64", "avx2_amd64.s")]); register != "" {
		t.Errorf("AVX2 code uses %s", register)
	}
}

func TestNEONWordsDecodeToTheirComments(t *testing.T) {
	lines := regexp.MustCompile(`WORD \$0x(\w+) // (.*)`).FindAllStringSubmatch(generated(t)[filepath.Join("arm64", "neon_arm64.s")], -1)
	if len(lines) == 0 {
		t.Fatal("found no encoded instruction")
	}
	for _, line := range lines {
		word, _ := strconv.ParseUint(line[1], 16, 32)
		inst, err := arm64asm.Decode(binary.LittleEndian.AppendUint32(nil, uint32(word)))
		if err != nil || arm64asm.GNUSyntax(inst) != line[2] {
			t.Fatalf("%s decodes to %q (%v)", line[0], arm64asm.GNUSyntax(inst), err)
		}
	}
}
