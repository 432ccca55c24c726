package main

import (
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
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

func TestEVEXBytesDecodeToTheirComments(t *testing.T) {
	tool, err := exec.LookPath("llvm-mc-19")
	if err != nil {
		t.Skip("llvm-mc-19 is not installed")
	}
	encoded := regexp.MustCompile(`LONG \$0x(..)(..)(..)(..); WORD \$0x(..)(..) // (.*)`)
	var input, want []string
	for _, m := range encoded.FindAllStringSubmatch(generated(t)[filepath.Join("amd64", "avx512_amd64.s")], -1) {
		input = append(input, "0x"+strings.Join([]string{m[4], m[3], m[2], m[1], m[6], m[5]}, " 0x"))
		want = append(want, strings.ToLower(strings.ReplaceAll(m[7], "Z", "%zmm")))
	}
	command := exec.CommandContext(t.Context(), tool, "--disassemble", "-triple=x86_64")
	command.Stdin = strings.NewReader(strings.Join(input, "\n"))
	out, err := command.Output()
	got := strings.Join(strings.Fields(strings.Replace(string(out), ".text", "", 1)), " ")
	if err != nil || len(want) == 0 || got != strings.Join(want, " ") {
		t.Fatalf("disassembly differs from the comments (%v): %.200s", err, got)
	}
}
