package api

import (
	"context"
	"encoding"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/barid/barid/api/ops"
	"github.com/barid/barid/webhook"
)

// anyKey is the need of a route that every role may call.
const anyKey ops.Permission = ""

// route is one call of the API. The router and the OpenAPI document are both
// made from it, so they cannot disagree.
type route struct {
	method, path string
	needs        ops.Permission
	serve        func(http.ResponseWriter, *http.Request, ops.Caller) error

	name, summary string
	// input is the query of a GET, and the body of any other call.
	input   reflect.Type
	replies map[int]reflect.Type
	// idempotent says that the call honours the Idempotency-Key header.
	idempotent bool
}

// none stands for a target, an input or a reply that a call does not have.
type none struct{}

// operation is the shape that most of package ops has. Its target is the one
// variable of the path.
type operation[Target, In, Out any] func(context.Context, ops.Caller, Target, In) (Out, error)

// declare returns a route that has yet to be given its serve function.
func declare[In, Out any](pattern string, status int, needs ops.Permission, name, summary string) route {
	method, path, _ := strings.Cut(pattern, " ")
	return route{
		method: method, path: path, needs: needs, name: name, summary: summary,
		input: reflect.TypeFor[In](), replies: map[int]reflect.Type{status: reflect.TypeFor[Out]()},
	}
}

// expose returns the route that decodes a request for op and encodes its result.
func expose[Target, In, Out any](pattern string, status int, needs ops.Permission, name, summary string, op operation[Target, In, Out]) route {
	r := declare[In, Out](pattern, status, needs, name, summary)
	r.serve = func(w http.ResponseWriter, req *http.Request, c ops.Caller) error {
		target, in, err := readRequest[Target, In](w, req)
		if err != nil {
			return err
		}
		out, err := op(req.Context(), c, target, in)
		if err != nil {
			return err
		}
		return reply(w, status, out)
	}
	return r
}

// bare adapts an operation that takes no input.
func bare[Target, Out any](op func(context.Context, ops.Caller, Target) (Out, error)) operation[Target, none, Out] {
	return func(ctx context.Context, c ops.Caller, target Target, _ none) (Out, error) { return op(ctx, c, target) }
}

// silent adapts an operation that takes no input and has no result.
func silent[Target any](op func(context.Context, ops.Caller, Target) error) operation[Target, none, none] {
	return func(ctx context.Context, c ops.Caller, target Target, _ none) (none, error) {
		return none{}, op(ctx, c, target)
	}
}

// global adapts an operation that has no target.
func global[In, Out any](op func(context.Context, ops.Caller, In) (Out, error)) operation[none, In, Out] {
	return func(ctx context.Context, c ops.Caller, _ none, in In) (Out, error) { return op(ctx, c, in) }
}

// note is the body of a call that takes only a reason.
type note struct {
	Reason string `json:"reason,omitempty" doc:"For the audit log: a ticket number, say."`
}

// noted adapts an operation that takes only a reason.
func noted[Target, Out any](op func(context.Context, ops.Caller, Target, string) (Out, error)) operation[Target, note, Out] {
	return func(ctx context.Context, c ops.Caller, target Target, in note) (Out, error) {
		return op(ctx, c, target, in.Reason)
	}
}

func readRequest[Target, In any](w http.ResponseWriter, req *http.Request) (target Target, in In, err error) {
	switch target := any(&target).(type) {
	case *webhook.AccountID:
		*target = webhook.AccountID(req.PathValue("account"))
	case encoding.TextUnmarshaler:
		err = target.UnmarshalText([]byte(req.PathValue("id")))
	}
	switch {
	case err != nil:
	case req.Method == http.MethodGet:
		err = readQuery(req, &in)
	default:
		err = readJSON(w, req, &in)
	}
	return target, in, err
}

func (s *server) routes() []route {
	return slices.Concat(s.publishRoutes(), s.historyRoutes(), s.endpointRoutes(), s.repairRoutes(), s.adminRoutes())
}
