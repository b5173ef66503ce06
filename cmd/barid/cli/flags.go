package cli

import (
	"context"
	"encoding"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/barid/barid/webhook"
)

// parsedFlag is a flag whose text goes through a function.
type parsedFlag struct {
	kind, text string
	set        func(string) error
}

func (f *parsedFlag) String() string { return f.text }
func (f *parsedFlag) Type() string   { return f.kind }
func (f *parsedFlag) Set(text string) error {
	f.text = text
	return f.set(text)
}

// flagOf adds a flag that parse reads into dst. kind names its value in the help.
func flagOf[T any](cmd *cobra.Command, dst *T, name, kind, usage string, parse func(string) (T, error)) {
	cmd.Flags().Var(&parsedFlag{kind: kind, set: func(text string) (err error) {
		*dst, err = parse(text)
		return err
	}}, name, usage)
}

// textFlag refuses an empty value. That is mostly a shell variable that is not
// set, and would otherwise widen a filter or a key to every account.
func textFlag[T ~string](cmd *cobra.Command, dst *T, name, usage string) {
	flagOf(cmd, dst, name, "string", usage, func(text string) (T, error) {
		if text == "" {
			return "", errors.New("it is empty; give a value, or leave the flag out")
		}
		return T(text), nil
	})
}

// ChoiceFlag adds a flag that takes one of choices, which the shell completes.
func ChoiceFlag[T ~string](cmd *cobra.Command, dst *T, name, usage string, choices ...T) {
	words := texts(choices)
	flagOf(cmd, dst, name, strings.Join(words, "|"), usage, func(text string) (T, error) {
		if !slices.Contains(words, text) {
			return "", fmt.Errorf("choose one of %s", strings.Join(words, ", "))
		}
		return T(text), nil
	})
	completeFlag(cmd, name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

func texts[T ~string](values []T) []string {
	words := make([]string, len(values))
	for i, value := range values {
		words[i] = string(value)
	}
	return words
}

func accountFlag(cmd *cobra.Command, dst *webhook.AccountID, usage string) {
	textFlag(cmd, dst, "account", usage)
	completeFlag(cmd, "account", completeAccounts)
}

func modeFlag(cmd *cobra.Command, dst *webhook.Mode, usage string) {
	ChoiceFlag(cmd, dst, "mode", usage, webhook.Live, webhook.Test)
}

func reasonFlag(cmd *cobra.Command, dst *string) {
	cmd.Flags().StringVar(dst, "reason", "", "why, for the audit log; a ticket's number, say")
}

func yesFlag(cmd *cobra.Command, dst *bool) {
	cmd.Flags().BoolVarP(dst, "yes", "y", false, "do not ask for confirmation")
}

// durationFlag adds a flag whose default is what dst holds.
func durationFlag(cmd *cobra.Command, dst *time.Duration, name, usage string) {
	flagOf(cmd, dst, name, "duration", fmt.Sprintf("%s (default %s)", usage, strings.Replace(dst.String(), "h0m0s", "h", 1)), webhook.ParseDuration)
}

func timeFlag(cmd *cobra.Command, dst *time.Time, name, usage string) {
	flagOf(cmd, dst, name, "time", usage, func(text string) (time.Time, error) { return parseTime(text, time.Now()) })
}

// parseTime reads a moment. One without a zone is in now's.
func parseTime(text string, now time.Time) (time.Time, error) {
	if ago, err := webhook.ParseDuration(text); err == nil {
		return now.Add(-ago), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return t, nil
		}
	}
	// A short number is far more likely a span without its unit than a day in 1970.
	if seconds, err := strconv.ParseInt(text, 10, 64); err == nil && len(text) == len("1730000000") {
		return time.Unix(seconds, 0), nil
	}
	return time.Time{}, errors.New("write how long ago (3d, 90m), a date (2026-05-01), a time (2026-05-01T12:00:00Z) or Unix seconds")
}

// typesFlag adds --event-types, which may be repeated and takes lists.
func typesFlag(cmd *cobra.Command, dst *[]webhook.TypePattern, usage string) {
	flagOf(cmd, dst, "event-types", "list", usage, func(text string) ([]webhook.TypePattern, error) {
		patterns := *dst
		for word := range strings.SplitSeq(text, ",") {
			pattern := webhook.TypePattern(strings.TrimSpace(word))
			if !pattern.Valid() {
				return nil, fmt.Errorf("%q is not a type such as payment.succeeded, payment.* or *", pattern)
			}
			patterns = append(patterns, pattern)
		}
		return patterns, nil
	})
}

// pairsFlag adds a flag that is repeated for each name and value. An empty
// text gives a map that is empty, not nil.
func pairsFlag(cmd *cobra.Command, dst *map[string]string, name, separator, usage string) {
	form := "name" + separator + "value"
	flagOf(cmd, dst, name, form, usage+"; may be repeated", func(text string) (map[string]string, error) {
		pairs := *dst
		if pairs == nil {
			pairs = map[string]string{}
		}
		key, value, ok := strings.Cut(text, separator)
		key = strings.TrimSpace(key)
		if _, twice := pairs[key]; twice {
			return nil, fmt.Errorf("%s is given twice", key)
		}
		if ok {
			pairs[key] = strings.TrimSpace(value)
		} else if text != "" {
			return nil, errors.New("write " + form)
		}
		return pairs, nil
	})
}

func required(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
}

// idPointer is a pointer to one of the id types.
type idPointer[ID any] interface {
	*ID
	encoding.TextUnmarshaler
}

// parseID reads an id. A malformed one is bad input, not a thing that is missing.
func parseID[ID any, P idPointer[ID]](text string) (ID, error) {
	var id ID
	if err := P(&id).UnmarshalText([]byte(text)); err != nil {
		return id, failf(exitBadInput, "%v", err)
	}
	return id, nil
}

// oneArg is cobra.ExactArgs(1) with a message that says what is missing.
func oneArg(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("give exactly one argument: %s", cmd.UseLine())
	}
	return nil
}

// remoteOn is remote for a command whose one argument is an id.
func remoteOn[ID any, P idPointer[ID]](cmd *cobra.Command, act func(context.Context, *run, ID) error) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = oneArg, completeID[ID]()
	return remote(cmd, func(ctx context.Context, r *run) error {
		id, err := parseID[ID, P](r.args[0])
		if err != nil {
			return err
		}
		return act(ctx, r, id)
	})
}
