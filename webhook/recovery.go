package webhook

import "time"

// Recovery resends everything that one endpoint missed in a range of time.
type Recovery struct {
	ID        RecoveryID     `json:"id"`
	Endpoint  EndpointID     `json:"endpoint"`
	Status    RecoveryStatus `json:"status"`
	Since     time.Time      `json:"since"`
	Until     time.Time      `json:"until"`
	Backfill  bool           `json:"backfill"`
	Rate      int            `json:"rate" doc:"Resends a second, at most."`
	Total     int            `json:"total" doc:"Events to resend. It shrinks by those that get through on their own meanwhile."`
	Succeeded int            `json:"succeeded"`
	Failed    int            `json:"failed"`
	CreatedAt time.Time      `json:"created_at"`
	EndedAt   *time.Time     `json:"ended_at"`
}

// RecoveryStatus is running, or how a recovery ended.
type RecoveryStatus string

// The statuses of a recovery.
const (
	RecoveryRunning   RecoveryStatus = "running"
	RecoveryFinished  RecoveryStatus = "finished"
	RecoveryStopped   RecoveryStatus = "stopped" // too many failures in a row, or the endpoint was disabled or deleted
	RecoveryCancelled RecoveryStatus = "cancelled"
)
