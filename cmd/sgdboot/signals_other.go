//go:build !unix

package main

import "context"

// untilHangUp has nothing to add here. Windows reports a closed console as SIGTERM.
func untilHangUp(ctx context.Context) context.Context { return ctx }

// surviveClosedOutput has nothing to do here, where a write to a closed pipe is always an error.
func surviveClosedOutput() {}
