package fsutil

import "io/fs"

// Windows has no mode bits: a folder takes the access list of its parent.
const hasModes = false

func checkOwner(string, fs.FileInfo) error { return nil }

func othersCanWrite(fs.FileInfo) bool { return false }
