package api

import (
	"context"
	"net/http"
	"reflect"

	"github.com/barid/barid/api/ops"
	"github.com/barid/barid/webhook"
)

type sendRequest struct {
	Endpoint webhook.EndpointID `json:"endpoint" doc:"Of the event's account and mode."`
	Reason   string             `json:"reason,omitempty" doc:"For the audit log."`
}

type recoveryRequest struct {
	ops.RecoveryPlan
	DryRun bool `json:"dry_run,omitempty" doc:"Only count the events."`
}

type recoveryPreview struct {
	Total int `json:"total" doc:"Events that a recovery would resend."`
}

func (s *server) repairRoutes() []route {
	resend := declare[note, webhook.Delivery]("POST /v1/deliveries/{id}/resend", http.StatusAccepted, ops.Repair, "resendDelivery", "Send a delivery once more, as a sibling with one attempt")
	resend.serve, resend.idempotent = s.serveResend, true

	recovery := declare[recoveryRequest, webhook.Recovery]("POST /v1/endpoints/{id}/recover", http.StatusAccepted, ops.Repair, "recoverEndpoint", "Resend everything that an endpoint missed in a range of time")
	recovery.serve, recovery.replies[http.StatusOK] = s.serveRecovery, reflect.TypeFor[recoveryPreview]()

	return []route{
		resend,
		expose("POST /v1/events/{id}/send", http.StatusAccepted, ops.Repair, "sendEvent", "Send an event once to an endpoint that need not have had it", s.send),
		expose("POST /v1/endpoints/{id}/test", http.StatusAccepted, ops.Repair, "testEndpoint", "Send a test event, with one attempt", s.Ops.TestEndpoint),
		recovery,
		expose("GET /v1/recoveries/{id}", http.StatusOK, ops.Read, "getRecovery", "Read a recovery's progress", bare(s.Ops.Recovery)),
		expose("POST /v1/recoveries/{id}/cancel", http.StatusOK, ops.Repair, "cancelRecovery", "End a recovery early", noted(s.Ops.CancelRecovery)),
	}
}

func (s *server) serveResend(w http.ResponseWriter, req *http.Request, c ops.Caller) error {
	id, in, err := readRequest[webhook.DeliveryID, note](w, req)
	if err != nil {
		return err
	}
	sibling, err := s.Ops.Resend(req.Context(), c, id, in.Reason, req.Header.Get(idempotencyHeader))
	if err != nil {
		return err
	}
	return reply(w, http.StatusAccepted, sibling)
}

func (s *server) send(ctx context.Context, c ops.Caller, id webhook.EventID, in sendRequest) (webhook.Delivery, error) {
	return s.Ops.Send(ctx, c, id, in.Endpoint, in.Reason)
}

func (s *server) serveRecovery(w http.ResponseWriter, req *http.Request, c ops.Caller) error {
	id, in, err := readRequest[webhook.EndpointID, recoveryRequest](w, req)
	if err != nil {
		return err
	}
	if in.DryRun {
		total, err := s.Ops.PreviewRecovery(req.Context(), c, id, in.RecoveryPlan)
		if err != nil {
			return err
		}
		return reply(w, http.StatusOK, recoveryPreview{total})
	}
	started, err := s.Ops.Recover(req.Context(), c, id, in.RecoveryPlan)
	if err != nil {
		return err
	}
	return reply(w, http.StatusAccepted, started)
}
