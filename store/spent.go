package store

import (
	"context"

	"github.com/barid/barid/schedule"
)

// Spent returns those of the tickets that were recorded or released. A ticket
// whose delivery was cancelled is not among them, since its attempt may still
// be in flight.
func (s *Store) Spent(ctx context.Context, tickets []schedule.Ticket) (spent []schedule.Done, err error) {
	live := make(map[schedule.Ticket]bool, len(tickets))
	err = s.db.run(ctx, forTickets(`SELECT id, event, endpoint, turn FROM pending WHERE turn = $1 AND id = ANY($2)
		UNION ALL SELECT id, event, endpoint, turn FROM misses WHERE turn = $1 AND id = ANY($2) AND cancel_reason <> ''`,
		tickets, func(r row) error {
			var t schedule.Ticket
			err := r.Scan(&t.Delivery, &t.Event, &t.Endpoint, &t.Turn)
			live[t] = true
			return err
		})...)
	for _, t := range tickets {
		if !live[t] {
			spent = append(spent, schedule.Done{Ticket: t})
		}
	}
	return spent, err
}
