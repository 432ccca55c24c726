//go:build unix

package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// untilHangUp returns a context that also ends on SIGHUP. A terminal that
// closes may send two, so a second one does not end the process at once.
func untilHangUp(ctx context.Context) context.Context {
	// Listening for the signal would undo nohup.
	if !signal.Ignored(syscall.SIGHUP) {
		ctx, _ = signal.NotifyContext(ctx, syscall.SIGHUP)
	}
	return ctx
}

// surviveClosedOutput makes a write to a closed pipe an error, where it would kill the process before it could save.
func surviveClosedOutput() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }
