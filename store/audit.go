package store

import (
	"context"

	"github.com/barid/barid/webhook"
)

// AuditRecords lists changes, newest first. An empty account or mode stands for
// all, and records that are about neither mode show in both.
func (s *Store) AuditRecords(ctx context.Context, account webhook.AccountID, mode webhook.Mode, p Paging) (page webhook.Page[webhook.AuditRecord], err error) {
	before, err := p.before()
	if err != nil {
		return page, err
	}
	rest, args := `ORDER BY id DESC`, []any{before, mode, p.size() + 1}
	if account != "" { // For the list of one account, see newestWith.
		rest, args = `AND account = ANY($4) ORDER BY account DESC, id DESC`, append(args, []webhook.AccountID{account})
	}
	// Records show no id, so the one for the cursor is noted on the way.
	var ids []int64
	scan := func(r row) (rec webhook.AuditRecord, err error) {
		var id int64
		err = r.Scan(&id, &rec.Actor, &rec.ActorID, &rec.Action, &rec.Target, &rec.Account, &rec.Mode, &rec.Reason)
		rec.At, ids = webhook.IDTime(id), append(ids, id)
		return rec, err
	}
	query := sqlf(`SELECT id, actor, actor_id, action, target, account, mode, reason FROM audit
		WHERE id < $1 AND ($2 = '' OR mode IN ('', $2)) `+rest+` LIMIT $3`, args...)
	return readPage(ctx, s.db, p, query, scan, func(webhook.AuditRecord) *webhook.Cursor { return cursorAt(ids[p.size()-1]) })
}
