package store

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/webhook"
)

// Pending is a delivery that has an attempt to come.
type Pending struct {
	schedule.Waiting
	Attempts     int
	FirstAttempt schedule.Instant
	Recovery     webhook.RecoveryID
}

const pendingColumns = `id, event, endpoint, lane, due, turn, attempts, first_attempt_at, recovery`

func scanPending(r row) (p Pending, err error) {
	err = r.Scan(&p.Delivery, &p.Event, &p.Endpoint, &p.Lane, &p.Due, &p.Turn, &p.Attempts, &p.FirstAttempt, &p.Recovery)
	return p, err
}

func (p Pending) addTo(insert *statement) {
	insert.add(p.Delivery, p.Event, p.Endpoint, p.Lane, p.Due, p.Turn, p.Attempts, p.FirstAttempt, p.Recovery)
}

// forTickets returns sql once for each turn among the tickets, with the turn
// as $1 and its deliveries as $2. So the statements touch only the rows whose
// tickets are still good, and need no join.
func forTickets(sql string, tickets []schedule.Ticket, scan func(row) error) []statement {
	byTurn := map[int32][]webhook.DeliveryID{}
	for _, t := range tickets {
		byTurn[t.Turn] = append(byTurn[t.Turn], t.Delivery)
	}
	statements := make([]statement, 0, len(byTurn))
	for _, turn := range slices.Sorted(maps.Keys(byTurn)) {
		statements = append(statements, sqlf(sql, turn, byTurn[turn]).each(scan))
	}
	return statements
}

// Heads returns when each lane that is not empty is due. It steps through the
// index from endpoint to endpoint, so a backlog's depth costs it nothing.
func (s *Store) Heads(ctx context.Context) (heads []schedule.Head, err error) {
	err = s.db.run(ctx, sqlf(headsQuery).each(func(r row) error {
		var endpoint webhook.EndpointID
		var due [schedule.Lanes]schedule.Instant
		if err := r.Scan(&endpoint, &due[0], &due[1], &due[2], &due[3], &due[4]); err != nil {
			return err
		}
		for lane := range schedule.Lanes {
			if due[lane] != 0 {
				heads = append(heads, schedule.Head{LaneID: schedule.LaneID{Endpoint: endpoint, Lane: lane}, Due: due[lane]})
			}
		}
		return nil
	}))
	return heads, err
}

var headsQuery = func() string {
	query := `WITH RECURSIVE busy (id) AS (
		SELECT (SELECT endpoint FROM pending ORDER BY endpoint LIMIT 1)
		UNION ALL
		SELECT (SELECT endpoint FROM pending WHERE endpoint > busy.id ORDER BY endpoint LIMIT 1) FROM busy WHERE id IS NOT NULL
	) SELECT id`
	for lane := range schedule.Lanes {
		query += fmt.Sprintf(`, coalesce((SELECT due FROM pending WHERE endpoint = busy.id AND lane = %d ORDER BY due LIMIT 1), 0)`, lane)
	}
	return query + ` FROM busy WHERE id IS NOT NULL`
}()

// ReadLanes returns the front of each lane, in order of due time.
func (s *Store) ReadLanes(ctx context.Context, reads []schedule.Read) ([][]schedule.Waiting, error) {
	fronts, statements := make([][]schedule.Waiting, len(reads)), make([]statement, len(reads))
	for i, read := range reads {
		query := sqlf(`SELECT id, event, turn, due FROM pending WHERE endpoint = $1 AND lane = $2 ORDER BY due, id LIMIT $3`,
			read.Endpoint, read.Lane, read.Limit)
		statements[i] = collect(query, &fronts[i], func(r row) (w schedule.Waiting, err error) {
			w.Endpoint, w.Lane = read.Endpoint, read.Lane
			err = r.Scan(&w.Delivery, &w.Event, &w.Turn, &w.Due)
			return w, err
		})
	}
	return fronts, s.db.run(ctx, statements...)
}

// StillPending returns the deliveries whose tickets are still good.
func (s *Store) StillPending(ctx context.Context, tickets []schedule.Ticket) (list []Pending, err error) {
	err = s.db.run(ctx, selectPending(tickets, &list)...)
	return list, err
}

func selectPending(tickets []schedule.Ticket, list *[]Pending) []statement {
	return forTickets(`SELECT `+pendingColumns+` FROM pending WHERE turn = $1 AND id = ANY($2)`, tickets,
		collect(statement{}, list, scanPending).scan)
}
