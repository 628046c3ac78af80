package session

// A Mode says what a plan reads. Its values are stored in refs.
type Mode string

// The modes.
const (
	Live     Mode = "live"       // the cluster that the known settings name
	Recorded Mode = "remembered" // the cluster in the state, read-only
	Off      Mode = "off"        // the same for empty settings, and the apply may delete from it
	Stub     Mode = "stand-in"   // schemas alone
	Gone     Mode = "gone"       // schemas, and no objects
	// noMode fails the plan.
	noMode Mode = ""
)

// A settingsKind says what the provider block gives.
type settingsKind int

const (
	settingsKnown   settingsKind = iota
	settingsUnknown              // some of them, until the apply
	settingsEmpty                // known, and naming no cluster, as when that has count = 0
)

// A stateKind says what the state records.
type stateKind int

const (
	stateNothing stateKind = iota
	stateCluster
	stateOff  // a cluster whose settings were last seen empty, and which may have a successor
	stateGone // a cluster that the user has declared gone
)

// A finding is the result of opening the settings and probing their cluster.
type finding int

const (
	notProbed         finding = iota
	foundPlaceholder          // a certificate or key is none, as in Terragrunt's mock outputs
	foundInvalid              // the settings cannot be opened until the user changes something
	foundNoLookup             // the source could not look the cluster up, or the state lacks a value
	foundNeedsUser            // minting takes a sign-in, or other settings
	foundNoAnswer             // no API server answers
	foundRejected             // the mint failed, or the server rejects the credential
	foundUnidentified         // a cluster answers, but does not say which it is
	foundAnother
	foundExpected // the recorded cluster, or any if none is recorded
)

// decide returns the mode of a plan. It is the table in docs/provider.md, which its test reads.
func decide(settings settingsKind, state stateKind, found finding) Mode {
	switch {
	case settings == settingsKnown:
		return decideKnown(state, found)
	case state == stateNothing:
		return Stub
	case state == stateGone:
		return Gone
	case settings == settingsEmpty:
		return Off
	case state == stateOff && found != foundExpected:
		return Stub
	case found == foundPlaceholder, found == foundInvalid, found == foundNoLookup:
		return noMode
	}
	// Any other failure matters only to a plan that asks for an object, and fails that request.
	return Recorded
}

func decideKnown(state stateKind, found finding) Mode {
	maybeTransient := found == foundNoAnswer || found == foundRejected || found == foundNoLookup
	switch {
	case found == foundExpected:
		return Live
	case state == stateNothing && (maybeTransient || found == foundPlaceholder):
		return Stub
	case state == stateCluster && maybeTransient:
		return Live
	case state == stateOff && found != foundNeedsUser:
		return Stub
	case state == stateGone && (found == foundNoAnswer || found == foundAnother):
		return Gone
	}
	return noMode
}
