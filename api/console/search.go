package console

import "github.com/barid/barid/api/ops"

type searchPage struct{ ops.Found }

func (searchPage) file() string { return "search.html" }

// search goes straight to a lone match.
func search(v *visit) error {
	found, err := v.ops.Search(v.ctx, v.Caller, v.Query())
	switch {
	case err != nil:
		return err
	case len(found.Events)+len(found.Endpoints)+len(found.Accounts) != 1 || found.MoreEvents:
		return v.show(searchPage{found})
	case found.Delivery != 0:
		return showDelivery(v, found.Delivery)
	case len(found.Events) == 1:
		return v.redirect(eventPath(found.Events[0].ID))
	case len(found.Endpoints) == 1:
		return v.redirect(endpointPath(found.Endpoints[0].ID))
	default:
		return v.redirect(v.Link(accountPath(found.Accounts[0].ID)))
	}
}
