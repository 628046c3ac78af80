//go:build !unix

package wrap

// checkReplaceable has no owner or count of links to go by here.
func checkReplaceable(string) error { return nil }
