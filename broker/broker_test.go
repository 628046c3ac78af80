package broker_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubemint/kubemint/broker"
	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/testutil"
)

// An upstream mints token-1, token-2 and so on. The tests run on a fake clock.
type upstream struct {
	t      *testing.T
	config broker.Config
	life   time.Duration
	during func(ctx context.Context) error // runs within each mint
	mints  int
}

func bubble(t *testing.T, test func(*testing.T, *upstream)) {
	synctest.Test(t, func(t *testing.T) {
		config := broker.Config{Dir: t.TempDir(), Store: "file", Key: func() string { return "alice" }}
		test(t, &upstream{t: t, life: 20 * time.Minute, config: config})
	})
}

func (u *upstream) Credential(ctx context.Context) (credential.Credential, error) {
	u.mints++
	c := credential.Credential{Token: fmt.Sprint("token-", u.mints)}
	if u.life != 0 {
		c.Expiry = time.Now().Add(u.life)
	}
	if u.during != nil {
		return c, u.during(ctx)
	}
	return c, nil
}

// process returns a Broker that shares only the folder with the others.
func (u *upstream) process() *broker.Broker {
	b, err := broker.New(u, u.config)
	if err != nil {
		u.t.Fatal(err)
	}
	return b
}

func (u *upstream) expect(token string) credential.Credential {
	u.t.Helper()
	c, err := u.process().Credential(u.t.Context())
	if err != nil || c.Token != token {
		u.t.Errorf("got %q, %v; want %q", c.Token, err, token)
	}
	return c
}

func (u *upstream) expectError(text string) {
	u.t.Helper()
	if c, err := u.process().Credential(u.t.Context()); err == nil || !strings.Contains(err.Error(), text) {
		u.t.Errorf("got %q, %v; want an error with %q", c.Token, err, text)
	}
}

func fail(context.Context) error { return errors.New("upstream is down") }

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestMarginScalesWithTheLifetime(t *testing.T) {
	for life, margin := range map[time.Duration]time.Duration{
		2 * time.Second: time.Second, 8 * time.Second: 2 * time.Second, 20 * time.Minute: 5 * time.Minute, 24 * time.Hour: 10 * time.Minute,
	} {
		bubble(t, func(t *testing.T, u *upstream) {
			u.life = life
			if c := u.expect("token-1"); c.Expiry.Sub(c.RenewAt) != margin {
				t.Errorf("a life of %v has a margin of %v, want %v", life, c.Expiry.Sub(c.RenewAt), margin)
			}
			time.Sleep(life - margin - time.Millisecond)
			u.expect("token-1")
			time.Sleep(time.Millisecond)
			u.expect("token-2")
		})
	}
}

func TestWhatIsNotCached(t *testing.T) {
	for name, arrange := range map[string]func(*upstream){
		"no expiry":       func(u *upstream) { u.life = 0 },
		"no key":          func(u *upstream) { u.config.Key = nil },
		"an unseen input": func(u *upstream) { u.config.Key = func() string { return cachekey.Off } },
		"no store":        func(u *upstream) { u.config.Store = "none" },
		"unusable folder": func(u *upstream) { u.config.Dir = filepath.Join(os.DevNull, "cache") },
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(_ *testing.T, u *upstream) {
				arrange(u)
				u.expect("token-1")
				u.expect("token-2")
			})
		})
	}
}

func TestAnExpiredCredentialIsNotServed(t *testing.T) {
	bubble(t, func(_ *testing.T, u *upstream) {
		u.life = -time.Second
		u.expectError("expired at")
	})
}

func TestTheOldCredentialBridgesAFailedRenewal(t *testing.T) {
	for name, fault := range map[string]func(context.Context) error{"error": fail, "hang": hang} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, u *upstream) {
				var warnings int
				u.config.Warn = func(error) { warnings++ }
				u.expect("token-1")
				time.Sleep(16 * time.Minute)
				u.during = fault
				if c := u.expect("token-1"); time.Until(c.RenewAt) != 10*time.Second {
					t.Errorf("the retry is in %v", time.Until(c.RenewAt))
				}
				u.expect("token-1")
				if u.mints != 2 || warnings != 1 {
					t.Errorf("%d attempts and %d warnings before the retry is due, want 2 and 1", u.mints, warnings)
				}
				time.Sleep(10 * time.Second)
				u.during = nil
				u.expect("token-3")

				time.Sleep(20 * time.Minute)
				u.during = fail
				u.expectError("upstream is down")
			})
		})
	}
}

func TestASlowMintOutlastsTheOldCredential(t *testing.T) {
	bubble(t, func(_ *testing.T, u *upstream) {
		u.expect("token-1")
		time.Sleep(u.life - 2*time.Second)
		u.during = func(ctx context.Context) error {
			select {
			case <-ctx.Done():
			case <-time.After(5 * time.Second):
			}
			return ctx.Err()
		}
		u.expect("token-3")
	})
}

func TestTheWaitForAnotherMintIsBounded(t *testing.T) {
	bubble(t, func(_ *testing.T, u *upstream) {
		u.config.LockWait = time.Second
		u.during = func(context.Context) error { time.Sleep(time.Minute); return nil }
		var holder sync.WaitGroup
		holder.Go(func() { u.expect("token-1") })
		synctest.Wait()
		u.expectError("still minting")
		holder.Wait()
	})
}

func TestAnAccountSwitchDuringAMintIsNotCached(t *testing.T) {
	bubble(t, func(_ *testing.T, u *upstream) {
		account := "alice"
		u.config.Key = func() string { return account }
		u.during = func(context.Context) error { account = "bob"; return nil }
		u.expect("token-1")
		account, u.during = "alice", nil
		u.expect("token-2")
	})
}

func TestRefuseDropsOnlyTheRefusedCredential(t *testing.T) {
	bubble(t, func(t *testing.T, u *upstream) {
		first := u.expect("token-1")
		u.process().Refuse(t.Context(), first, time.Now().Add(-time.Second))
		u.expect("token-1")
		time.Sleep(time.Second)
		u.process().Refuse(t.Context(), first, time.Now())
		u.expect("token-2")
		time.Sleep(time.Second)
		u.process().Refuse(t.Context(), first, time.Now())
		u.expect("token-2")
	})
}

// Whatever the lifetimes, pauses and outages, a client is told to come back
// before its credential ends, and never gets another account's.
func TestClientsAlwaysHoldTheirOwnLiveCredential(t *testing.T) {
	bubble(t, func(t *testing.T, u *upstream) {
		random := rand.New(rand.NewPCG(1, 2))
		owners, hits := map[string]string{}, 0
		for range 400 {
			account := []string{"alice", "bob"}[random.IntN(2)]
			u.config.Key = func() string { return account }
			u.life, u.during = time.Duration(2000+random.IntN(60000))*time.Millisecond, nil
			if random.IntN(3) == 0 {
				u.during = fail
			}
			time.Sleep(time.Duration(random.IntN(8000)) * time.Millisecond)
			c, err := u.process().Credential(t.Context())
			switch {
			case err != nil && u.during != nil:
				continue
			case err != nil || !c.RenewAt.Before(c.Expiry) || !time.Now().Before(c.Expiry):
				t.Fatalf("at %v: renewal %v, expiry %v, error %v", time.Now(), c.RenewAt, c.Expiry, err)
			case owners[c.Token] == "":
				owners[c.Token] = account
			case owners[c.Token] != account:
				t.Fatalf("%s got a token of %s", account, owners[c.Token])
			default:
				hits++
			}
		}
		if hits == 0 {
			t.Error("nothing came from the cache")
		}
	})
}

// The entry is as format 1 wrote it, in the year 2000 of the fake clock.
func TestFormat1CredentialOpens(t *testing.T) {
	bubble(t, func(t *testing.T, u *upstream) {
		if err := os.CopyFS(u.config.Dir, os.DirFS("testdata/format1")); err != nil {
			t.Fatal(err)
		}
		u.during = fail
		if c := u.expect("token-1"); time.Until(c.RenewAt) != 15*time.Minute || time.Until(c.Expiry) != 20*time.Minute {
			t.Errorf("renewal %v, expiry %v", c.RenewAt, c.Expiry)
		}
	})
}

func TestACallerThatAsksAgainGetsANewCredential(t *testing.T) {
	bubble(t, func(t *testing.T, u *upstream) {
		ask := func(caller, want string) {
			t.Helper()
			u.config.Caller = caller
			u.expect(want)
		}
		ask("a", "token-1")
		ask("b", "token-1")
		ask("", "token-1")
		ask("", "token-1")
		ask("a", "token-2")
		ask("b", "token-2") // refused with the first, so the second may do
		ask("a", "token-2") // too soon
		time.Sleep(10 * time.Second)
		u.during = fail
		ask("a", "token-2")
		u.during = nil
		ask("c", "token-4") // the suspicion outlasts the failure
	})
}

// crowd calls from many processes at once, and returns how long the last one took.
func (u *upstream) crowd(n int, source credential.SourceFunc) (took time.Duration, failures int32) {
	start := time.Now()
	var all sync.WaitGroup
	var failed atomic.Int32
	for range n {
		all.Go(func() {
			b, _ := broker.New(source, u.config)
			if _, err := b.Credential(u.t.Context()); err != nil {
				failed.Add(1)
			}
		})
	}
	all.Wait()
	return time.Since(start), failed.Load()
}

func TestNobodyQueuesForWhatCannotBeShared(t *testing.T) {
	for name, life := range map[string]time.Duration{"no expiry": 0, "a store that takes no entry": time.Hour} {
		bubble(t, func(t *testing.T, u *upstream) {
			if life > 0 {
				// A folder in the entry's place fails the write, as a full disk does.
				testutil.Check(t, os.MkdirAll(filepath.Join(u.config.Dir, "credentials", text.Digest("alice")+".json"), 0o700))
			}
			took, failures := u.crowd(60, func(context.Context) (c credential.Credential, _ error) {
				time.Sleep(time.Second)
				if c.Token = "token"; life > 0 {
					c.Expiry = time.Now().Add(life)
				}
				return c, nil
			})
			if took > 4*time.Second || failures > 0 {
				t.Errorf("%s: 60 callers took %s on the test's clock, and %d failed", name, took, failures)
			}
		})
	}
}

func TestCallersShareAnIssuersFailure(t *testing.T) {
	bubble(t, func(t *testing.T, u *upstream) {
		var runs atomic.Int32
		_, failures := u.crowd(10, func(context.Context) (credential.Credential, error) {
			runs.Add(1)
			time.Sleep(time.Second)
			return credential.Credential{}, diagnose.Issuer("the plugin failed")
		})
		if runs.Load() != 1 || failures != 10 {
			t.Errorf("%d runs and %d failures", runs.Load(), failures)
		}
	})
}

func TestMinTTL(t *testing.T) {
	bubble(t, func(t *testing.T, u *upstream) {
		u.expect("token-1")
		time.Sleep(5 * time.Minute)
		u.config.MinTTL = 10 * time.Minute
		if c := u.expect("token-1"); c.Expiry.Sub(c.RenewAt) != 10*time.Minute {
			t.Errorf("a client is told to renew %s before the end", c.Expiry.Sub(c.RenewAt))
		}
		time.Sleep(6 * time.Minute)
		u.during = fail
		u.expectError("upstream is down")
		u.during = nil
		u.expect("token-3")
		u.config.MinTTL = time.Hour
		u.expectError("has 20m left, and min_ttl is 1h0m0s")
	})
}
