package safefile

// Windows has no mode bits: a folder takes the access list of its parent.
func makePrivate(string) error { return nil }
