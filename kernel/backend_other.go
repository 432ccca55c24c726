//go:build purego || !(amd64 || arm64)

package kernel

func assemblyBackends() []Backend { return nil }
