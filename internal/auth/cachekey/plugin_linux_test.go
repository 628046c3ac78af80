package cachekey_test

import (
	"runtime"
	"syscall"
	"testing"

	"github.com/kubemint/kubemint/internal/testutil"
)

func TestMachinesThatShareAHomeFolderShareNoKey(t *testing.T) {
	p := newPlugin(t, "aws")
	before := p.Key()
	runtime.LockOSThread() // never unlocked, so that the thread and its host name end with the test
	if err := syscall.Unshare(syscall.CLONE_NEWUTS); err != nil {
		t.Skip("this takes root:", err)
	}
	testutil.Check(t, syscall.Sethostname([]byte("another-machine")))
	if after := p.Key(); after.String() == before.String() || after.Settings() != before.Settings() {
		t.Errorf("%v became %v", before, after)
	}
}
