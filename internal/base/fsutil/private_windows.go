package fsutil

import (
	"io/fs"
	"os"
)

// Windows has no mode bits: a folder takes the access list of its parent.
const hasModes = false

func checkOwner(string, fs.FileInfo) error { return nil }

func othersCanWrite(fs.FileInfo) bool { return false }

func checkSole(fs.FileInfo) error { return nil }

func copyGroup(*os.File, fs.FileInfo) error { return nil }
