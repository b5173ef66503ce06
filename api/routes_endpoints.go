package api

import (
	"context"
	"net/http"

	"github.com/barid/barid/api/ops"
	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

type endpointQuery struct {
	Mode   webhook.Mode           `json:"mode,omitempty"`
	Status webhook.EndpointStatus `json:"status,omitempty"`
	Paging
}

type disabling struct {
	Reason string `json:"reason,omitempty" doc:"For the audit log."`
	Block  bool   `json:"block,omitempty" doc:"Stops manual sends too, until an admin enables it. Only from an admin."`
}

func (s *server) endpointRoutes() []route {
	return []route{
		expose("POST /v1/accounts/{account}/endpoints", http.StatusCreated, ops.Manage, "createEndpoint", "Create an endpoint, and show its secret", s.Ops.CreateEndpoint),
		expose("GET /v1/accounts/{account}/endpoints", http.StatusOK, ops.Read, "listAccountEndpoints", "List an account's endpoints", s.accountEndpoints),
		expose("GET /v1/endpoints", http.StatusOK, ops.Read, "listEndpoints", "List the endpoints of all accounts", global(s.endpoints)),
		expose("GET /v1/endpoints/{id}", http.StatusOK, ops.Read, "getEndpoint", "Read an endpoint, with its health", bare(s.Ops.Endpoint)),
		expose("PATCH /v1/endpoints/{id}", http.StatusOK, ops.Manage, "updateEndpoint", "Change an endpoint: an absent field stays, and null clears", s.Ops.UpdateEndpoint),
		expose("DELETE /v1/endpoints/{id}", http.StatusNoContent, ops.Manage, "deleteEndpoint", "Delete an endpoint, and cancel its pending deliveries", silent(s.Ops.DeleteEndpoint)),
		expose("POST /v1/endpoints/{id}/enable", http.StatusOK, ops.Repair, "enableEndpoint", "Enable an endpoint, and resume what waits", noted(s.Ops.EnableEndpoint)),
		expose("POST /v1/endpoints/{id}/disable", http.StatusOK, ops.Manage, "disableEndpoint", "Stop automatic deliveries to an endpoint", s.disable),
		expose("POST /v1/endpoints/{id}/rotate-secret", http.StatusOK, ops.Manage, "rotateSecret", "Give an endpoint a new secret, and show it", s.Ops.RotateSecret),
		expose("POST /v1/endpoints/{id}/finish-rotation", http.StatusOK, ops.Manage, "finishRotation", "End the old secret now", noted(s.Ops.FinishRotation)),
	}
}

func (s *server) accountEndpoints(ctx context.Context, c ops.Caller, account webhook.AccountID, q endpointQuery) (webhook.Page[webhook.Endpoint], error) {
	return s.Ops.Endpoints(ctx, c, ops.EndpointFilter{Account: account, Mode: q.Mode, Status: q.Status}, store.Paging(q.Paging))
}

func (s *server) endpoints(ctx context.Context, c ops.Caller, q endpointQuery) (webhook.Page[webhook.Endpoint], error) {
	return s.accountEndpoints(ctx, c, "", q)
}

func (s *server) disable(ctx context.Context, c ops.Caller, id webhook.EndpointID, in disabling) (webhook.Endpoint, error) {
	return s.Ops.DisableEndpoint(ctx, c, id, in.Reason, in.Block)
}
