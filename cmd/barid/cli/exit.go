package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/cmd/barid/terminal"
	"github.com/barid/barid/webhook"
)

// exitCode tells a script what kind of thing went wrong.
type exitCode int

const (
	exitFailed      exitCode = 1 // the command ran and the answer is no, or any fault not listed
	exitBadInput    exitCode = 2
	exitDenied      exitCode = 3
	exitNotFound    exitCode = 4
	exitConflict    exitCode = 5
	exitUnavailable exitCode = 6 // the same command may work later
	exitInterrupted exitCode = 130
)

// failure is an error that chooses its exit code.
type failure struct {
	code exitCode
	text string
}

func (f *failure) Error() string { return f.text }

func failf(code exitCode, format string, args ...any) error {
	return &failure{code, fmt.Sprintf(format, args...)}
}

// Execute runs root, reports any error, and returns the exit code.
func Execute(ctx context.Context, root *cobra.Command) int {
	understood := false
	root.SilenceUsage, root.SilenceErrors = true, true
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		understood = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !understood {
		err = failf(exitBadInput, "%s\nSee '%s --help'.", strings.TrimSpace(err.Error()), cmd.CommandPath())
	}
	stderr := terminal.New(root.ErrOrStderr())
	for line := range strings.SplitSeq("barid: "+describe(err), "\n") {
		stderr.Linef("%s", strings.ReplaceAll(line, "\t", "  "))
	}
	return int(codeOf(err))
}

// describe adds the cure to errors that come without one.
func describe(err error) string {
	if errors.Is(err, context.Canceled) {
		return "interrupted"
	}
	if problem, ok := errors.AsType[*webhook.Problem](err); ok && problem.Status == http.StatusUnauthorized {
		return err.Error() + " (the key comes from BARID_KEY)"
	}
	return err.Error()
}

func codeOf(err error) exitCode {
	if failure, ok := errors.AsType[*failure](err); ok {
		return failure.code
	}
	if errors.Is(err, context.Canceled) {
		return exitInterrupted
	}
	problem, refused := errors.AsType[*webhook.Problem](err)
	switch {
	case client.Temporary(err):
		return exitUnavailable
	case !refused:
		return exitFailed
	case problem.Status == http.StatusUnauthorized, problem.Status == http.StatusForbidden:
		return exitDenied
	case problem.Status == http.StatusNotFound:
		return exitNotFound
	case problem.Status == http.StatusConflict:
		return exitConflict
	default:
		return exitBadInput
	}
}

// unreachable words a failure of the network between us and the engine.
func unreachable(err error) error {
	if network, ok := errors.AsType[*url.Error](err); ok && !errors.Is(err, context.Canceled) {
		return failf(exitUnavailable, "no answer from the engine: %v; check that it runs, and BARID_URL", network.Err)
	}
	return err
}
