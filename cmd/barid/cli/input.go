package cli

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"os"
	"strings"

	"github.com/barid/barid/cmd/barid/eventfile"
	"github.com/barid/barid/webhook"
)

// open opens a file, or standard input for "-". A read that waits for input
// ends with ctx, so that Ctrl-C works the first time.
func (r *run) open(ctx context.Context, name string) (io.ReadCloser, error) {
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, failf(exitBadInput, "%v", err)
		}
		return file, nil
	}
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(writer, r.stdin)
		writer.CloseWithError(err)
	}()
	return reader, nil
}

// fileArg returns the file named on the command line, or "-".
func (r *run) fileArg() string {
	if len(r.args) == 0 {
		return "-"
	}
	return r.args[0]
}

// readFile returns a file's exact bytes.
func (r *run) readFile(ctx context.Context, name string) ([]byte, error) {
	file, err := r.open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, webhook.MaxRequestBytes+1))
	if len(text) > webhook.MaxRequestBytes {
		return nil, failf(exitBadInput, "%s is over 16 MiB", name)
	}
	return text, err
}

// payload returns the value of a --payload flag: JSON, or @ and a file's name.
func (r *run) payload(ctx context.Context, flag string) (webhook.Payload, error) {
	name, inFile := strings.CutPrefix(flag, "@")
	if !inFile {
		return webhook.Payload(flag), nil
	}
	saved, err := r.readFile(ctx, name)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(eventfile.Text(bytes.NewReader(saved)))
}

// confirm asks before something that cannot be undone, unless yes is set.
func (r *run) confirm(ctx context.Context, yes bool, question string) error {
	if yes {
		return nil
	}
	in, err := r.open(ctx, "-")
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	r.notes.Prompt(question + " [y/N]")
	answers := bufio.NewScanner(in)
	if !answers.Scan() {
		r.notes.Blank()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return failf(exitBadInput, "nobody answered, so nothing was done; in a script, pass --yes")
	}
	if answer := strings.ToLower(strings.TrimSpace(answers.Text())); answer != "y" && answer != "yes" {
		return failf(exitFailed, "nothing was done")
	}
	return nil
}
