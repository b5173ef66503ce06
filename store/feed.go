package store

import (
	"context"
	"math"

	"github.com/barid/barid/webhook"
)

// feedFromNow is the cursor that skips the past.
const feedFromNow webhook.Cursor = "now"

// Feed lists the events that were published for an account in one mode,
// oldest first, without deliveries. It always has a next cursor, and no event
// ever appears behind that.
func (s *Store) Feed(ctx context.Context, account webhook.AccountID, mode webhook.Mode, p Paging) (page webhook.Page[webhook.Event], err error) {
	var after int64
	if p.Cursor != feedFromNow {
		if after, err = p.position(0); err != nil {
			return page, err
		}
	}
	settled, err := s.settleFeed(ctx, webhook.Stream{Account: account, Mode: mode})
	if err != nil {
		return page, err
	}
	if p.Cursor == feedFromNow || after >= settled {
		return webhook.Page[webhook.Event]{Data: []webhook.Event{}, NextCursor: cursorAt(max(after, settled))}, nil
	}
	var labels []eventLabel
	query := sqlf(`SELECT `+labelColumns+` FROM account_events WHERE account = ANY($1) AND mode = $2 AND id > $3 AND id <= $4
		AND origin = 'published' ORDER BY account, id LIMIT $5`, []webhook.AccountID{account}, mode, after, settled, p.size())
	if err := s.db.run(ctx, collect(query, &labels, scanLabel)); err != nil {
		return page, err
	}
	ids := fitPage(labels)
	if page.NextCursor = cursorAt(settled); len(ids) == p.size() || len(ids) < len(labels) {
		page.NextCursor = cursorAt(ids[len(ids)-1])
	}
	page.Data, err = s.readEvents(ctx, ids)
	return page, err
}

// settleFeed returns the id of a stream's newest event, once no event can be
// published below it any more.
//
// Ids are made before the commit, so a slow publisher may hold a lower one.
// Raising the fence waits for the publishers that are committing, and makes
// any that come later take new ids.
func (s *Store) settleFeed(ctx context.Context, stream webhook.Stream) (int64, error) {
	var newest, fence int64
	err := s.db.run(ctx,
		spanOver(eventsOf(stream), 0, int64(math.MaxInt64), 1).into(&newest),
		sqlf(`SELECT fence FROM feed`).into(&fence))
	if err == nil && newest > fence {
		err = s.db.write(ctx, lockFeed.exclusive(), sqlf(`UPDATE feed SET fence = $1 WHERE fence < $1`, newest))
	}
	return newest, err
}
