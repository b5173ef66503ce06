// Package testbed runs throwaway real servers on loopback for tests and
// benchmarks: Postgres, Redis, SMTP, webhook receivers and barid itself.
//
// The Start functions return errors and leave stopping to the caller. The New
// functions take a [testing.TB], fail it on error and stop the server when the
// test ends. No TestMain is needed: however this process ends, its servers die
// and their files are removed.
//
//	barid := testbed.NewBarid(t, testbed.RoleAll, testbed.Production(t))
//	shop := testbed.NewReceiver(t, testbed.Statuses(503, 200))
//	// Create an endpoint for shop.URL at barid.URL(), publish, and then:
//	requests := shop.Wait(t, 2)
package testbed
