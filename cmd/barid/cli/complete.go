package cli

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/spf13/cobra"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/webhook"
)

// Someone is waiting at the Tab key, so completion asks once and gives up early.
const (
	completionTimeout = 2 * time.Second
	mostCompletions   = 200
)

// A description holds only ids and types, whose alphabets the engine checks:
// the shell prints it unescaped.
var (
	completeAccounts = completeFrom(
		func(ctx context.Context, api *client.Client) iter.Seq2[webhook.Account, error] {
			return api.Accounts(ctx)
		},
		func(a webhook.Account) cobra.Completion { return string(a.ID) })
	completeEndpoints = completeFrom(
		func(ctx context.Context, api *client.Client) iter.Seq2[webhook.Endpoint, error] {
			return api.Endpoints(ctx, "", "")
		},
		func(e webhook.Endpoint) cobra.Completion { return described(e.ID, e.Account, e.Mode) })
	completeEvents = completeFrom(
		func(ctx context.Context, api *client.Client) iter.Seq2[webhook.Event, error] {
			return api.Events(ctx, client.EventFilter{})
		},
		func(e webhook.Event) cobra.Completion { return described(e.ID, e.Account, e.Type) })
	completeKeys = completeFrom(
		func(ctx context.Context, api *client.Client) iter.Seq2[webhook.Key, error] { return api.Keys(ctx) },
		func(k webhook.Key) cobra.Completion { return described(k.ID, k.Account, k.Role) })
)

func described[Kind ~string](id fmt.Stringer, account webhook.AccountID, kind Kind) cobra.Completion {
	return cobra.CompletionWithDesc(id.String(), fmt.Sprint(kind, " ", account))
}

// completeFrom offers the start of one of the engine's lists. On an error it
// offers what it has, and the command itself will say what is wrong.
func completeFrom[T any](list func(context.Context, *client.Client) iter.Seq2[T, error], word func(T) cobra.Completion) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) (words []cobra.Completion, _ cobra.ShellCompDirective) {
		const directive = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
		api, err := connect()
		if err != nil {
			return nil, directive
		}
		api.Retries = 0
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		for item, err := range list(ctx, api) {
			if err != nil || len(words) == mostCompletions {
				break
			}
			words = append(words, word(item))
		}
		return words, directive
	}
}

// completeID returns what completes an id of this kind.
func completeID[ID any]() cobra.CompletionFunc {
	switch any(new(ID)).(type) {
	case *webhook.EndpointID:
		return completeEndpoints
	case *webhook.EventID:
		return completeEvents
	case *webhook.KeyID:
		return completeKeys
	default:
		return cobra.NoFileCompletions
	}
}

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, complete))
}
