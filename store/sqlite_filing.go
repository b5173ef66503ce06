package store

import (
	"context"
	"time"
)

// New rows are filed once there are this many, or the first is this old.
const (
	filingRows  = 4096
	filingDelay = time.Second
)

// filing keeps up the indexes behind the views account_events and
// endpoint_deliveries. Kept by SQLite, they would cost each commit a whole page
// for every account and endpoint in it. The views find a row whether or not it
// is filed, so a filing that fails or never comes costs only time.
type filing struct {
	unfiled int
	due     <-chan time.Time // nil while nothing is unfiled
}

// count notes the rows that statements add.
func (f *filing) count(statements []statement) {
	for _, s := range statements {
		if s.table == "events" || s.table == "deliveries" {
			f.unfiled += len(s.args) / s.width
		}
	}
	if f.unfiled > 0 && f.due == nil {
		f.due = time.After(filingDelay)
	}
}

// fileAll also raises the fence. Publishers make their ids before their turn to
// write, and must not add a row below those that are filed.
var fileAll = []statement{
	sqlf(`INSERT OR FAIL INTO filed_events SELECT account, mode, id FROM events WHERE id > (SELECT reached FROM filing)`),
	sqlf(`INSERT OR FAIL INTO filed_deliveries SELECT endpoint, id FROM deliveries WHERE id > (SELECT reached FROM filing)`),
	sqlf(`UPDATE filing SET reached = ` + newestID),
	sqlf(`UPDATE feed SET fence = (SELECT reached FROM filing)`),
}

func (db *sqlite) file() {
	db.filing = filing{}
	_ = db.commit(func(tx runner) error { return tx.run(context.Background(), fileAll...) })
}
