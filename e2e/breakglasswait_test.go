//go:build unix

package e2e

import (
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestGlassWaitsForTheLockAndNeverBreaksIt(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := seededStage(t, engine)
		s.setLock("run-1")
		s.inside("true", "--run-timeout=0s").fails(1, "gave up", "ID run-1, by runner@pod", "resumed")
		j := s.local("--", "true")
		j.untilItSays("waiting up to")
		j.signal(syscall.SIGINT).wait().fails(1, "interrupted")
		s.inside(engine+" state rm terraform_data.a", "--no-wait").
			fails(1, "Error acquiring the state lock", "The controller cannot run until it is free")
		equal(t, "the lock", s.lockHolder(), "run-1")
		s.expectLeft("null")

		// What the run in flight writes is in the backup.
		j = s.local("--", engine, "state", "rm", "terraform_data.late")
		j.untilItSays("waiting up to")
		equal(t, "the object while it waits", s.standing(), "true held")
		s.runner(engine, twoResources+`resource "terraform_data" "late" {}`,
			"backend \"kubernetes\" {\nsecret_suffix = \"app\"\nnamespace = \""+s.namespace+"\"\n}").apply("-lock=false").ok()
		lacks(t, "the messages so far", j.stderr.String(), "backed the state up")
		s.setLock("")
		out := j.wait().fails(0, "removed terraform_data.late")

		s.setLock("run-2")
		s.runPrinted(strings.Replace(out.stderr, "break-glass app", "break-glass app --no-wait", 1), "--restore").
			fails(1, "locked, with ID run-2", "kubectl patch lease")
		equal(t, "resources", s.resources("tfstate-default-app"), []string{"a", "b"})
		s.inside(engine+" force-unlock -force run-2", "--no-wait").ok()
		equal(t, "the lock", s.lockHolder(), "")
		s.expectLeft("null")
	})
}

func TestGlassKnowsARunInFlight(t *testing.T) {
	t.Parallel()
	s := seededStage(t, "tofu")
	ready := func(status, reason string) {
		s.setStatus(`{"plan": {"pending": "plan-main-abc"}, "conditions": [{"type": "Ready", "status": "` + status + `", "reason": "` + reason +
			`", "message": "Now \u001b[2J` + reason + `"}]}`)
	}
	try := func() outcome { return s.inside("true", "--run-timeout=0s") }

	ready("Unknown", "Progressing")
	try().fails(1, `the controller reports "Now \x1b[2JProgressing"`)
	ready("Unknown", "TerraformPlannedWithChanges")
	try().ok()
	s.setSpec(`{"approvePlan": "plan-main"}`)
	try().fails(1, "the controller reports")

	ready("True", "TerraformOutputsWritten")
	s.do(http.MethodPost, "/api/v1/NS/pods", `{"metadata": {"name": "app-tf-runner"},
		"spec": {"containers": [{"name": "main", "image": "none"}]}}`)
	s.setSpec(`{"alwaysCleanupRunnerPod": false}`)
	try().ok()
	s.setSpec(`{"alwaysCleanupRunnerPod": null}`)
	j := s.local("--", "true")
	j.untilItSays("app-tf-runner is Pending")
	// As Flux does if Git says suspend: false.
	s.setSpec(`{"suspend": false}`)
	j.wait().fails(1, "someone has resumed")
	s.expectLeft("null")
}

func TestGlassAdmitsOneOperator(t *testing.T) {
	t.Parallel()
	ada := seededStage(t, "tofu")
	ada, adaMark := ada.marked()
	bob, bobMark := ada.as("admin-bob").marked()
	first, second := ada.local("--", "sh", "-c", stay), bob.local("--", "sh", "-c", stay)
	first.until("one is inside", func() bool { return exists(adaMark) || exists(bobMark) })
	holder, other, name, mark := ada, bob, "admin-ada", adaMark
	if exists(bobMark) {
		holder, other, name, mark, first, second = bob, ada, "admin-bob", bobMark, second, first
	}
	second.wait().fails(1, "is held by "+name)
	other.expectLeft("true held")

	holder.glass("--resume", "--force").fails(1, "still running on this machine")
	other.glass("--resume").fails(1, "is held by "+name, "seems to be alive")
	equal(t, "the object", other.standing(), "true held")
	hold := func() string { return other.object().Metadata.Annotations[holdKey] }
	taken := hold()
	other.setSpec(`{"suspend": false}`)
	first.until("the hold is renewed", func() bool { return hold() != taken })
	first.untilItSays("someone has resumed")

	// Once it is taken over, the holder must not undo what others have set since.
	other.glass("--resume", "--force").fails(0, "finishing for "+name, "resumed")
	other.setSpec(`{"suspend": true}`)
	check(t, os.Remove(mark))
	first.wait().fails(0, "no longer held")
	holder.expectLeft("true")

	annotate := func(text string) {
		other.do(http.MethodPatch, stackPath, `{"metadata": {"annotations": {%q: %q}}}`, holdKey, text)
	}
	annotate(`{"version": 2}`)
	other.glass("--resume", "--force").fails(1, "newer kubemint")
	annotate(`{"version": 1, "id": "x", "user": "gone", "suspendWas": false, "renewed": "` +
		time.Now().Add(-time.Hour).Format(time.RFC3339) + `"}`)
	other.glass("--resume").fails(0, "finishing for gone")
	other.expectLeft("false")
}
