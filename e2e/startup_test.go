//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/testutil"
)

// slack leaves room for another machine, and still catches a library that doubles the start-up.
const slack = 1.5

// A contender is one command that is timed from start to exit.
type contender struct {
	name    string
	m       machine
	command []string
	before  func() // not timed
	rare    bool   // too slow for every round
	// measured is the ratio to an empty program in docs/performance.md, or 0 for another maker's program.
	measured float64

	times []float64
}

func (c *contender) run(b *testing.B, round int) {
	if c.before != nil {
		c.before()
	}
	// Another client each time: the same one asking again would mean a refusal.
	cmd := c.m.with(fmt.Sprint("_=", round)).command(c.command[0], c.command[1:]...)
	start := time.Now()
	check(b, cmd.Run())
	c.times = append(c.times, time.Since(start).Seconds()*1000)
}

// A child's peak starts at its parent's size, so a small program stands in between.
const peakProgram = `package main
import ("os"; "os/exec"; "syscall")
func main() {
	cmd := exec.Command(os.Args[1], os.Args[2:]...)
	if cmd.Run() != nil { os.Exit(1) }
	print(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
}`

func (c *contender) megabytes(b *testing.B, peak string) float64 {
	if c.before != nil {
		c.before()
	}
	return decode[float64](b, c.m.run(peak, c.command...).fails(0).stderr) * 1024 / 1e6
}

// BenchmarkStartUp runs the commands in turn, and fails if one has become slower against an empty program.
func BenchmarkStartUp(b *testing.B) {
	binary, dev := staticBinary(b), developer(b)
	dev.run("go", "build", "-ldflags=-s -w", "-o", "built", dev.write("empty.go", "package main\nfunc main() {}")).ok()
	dev.run("cp", "built", "empty").ok()
	peak := dev.path("peak")
	dev.run("go", "build", "-o", peak, dev.write("peak.go", peakProgram)).ok()
	fresh := func() machine {
		return newMachine(b).with(asking(credential.V1beta1), "AWS_REGION=eu-west-1").with(awsKeys("AKID")...)
	}
	wrap := []string{binary, "credential", described, "--", dev.script("plugin", "echo >>mints; "+reply(credential.V1, "token"))}
	eks := []string{binary, "credential", "--cluster-name=demo"}
	crowded, cold := fresh(), fresh()
	keyring, _ := withKeyring(b)

	empty := &contender{name: "an empty Go program", m: fresh(), command: []string{dev.path("empty")}}
	version := &contender{name: "kubemint version", m: fresh(), command: []string{binary, "version"}, measured: 4.1}
	hit := &contender{name: "cache hit, a wrapped plugin", m: fresh(), command: wrap, measured: 5}
	eksHit := &contender{name: "cache hit, eks", m: fresh(), command: eks, measured: 5}
	contexts := func(n int, measured float64) *contender {
		m := fresh()
		command := []string{binary, "credential", described, "--kubeconfig=" + m.write("config", manyContexts(n, wrap[len(wrap)-1]))}
		return &contender{name: fmt.Sprintf("cache hit, %d contexts", n), m: m, command: command, measured: measured}
	}
	many := &contender{name: "cache hit among 10,000", m: crowded, command: wrap, measured: 5}
	encrypted := &contender{name: "cache hit, keyring", m: keyring.with("KUBEMINT_LOG=", asking(credential.V1beta1)), command: wrap,
		measured: 7.5}
	uncached := &contender{name: "uncached eks", m: cold, command: eks, measured: 6.3, before: func() {
		for _, path := range filesUnder(filepath.Join(cold.cache(), "credentials")) {
			check(b, os.Remove(path))
		}
	}}
	authenticator := &contender{name: "aws-iam-authenticator token", m: fresh(),
		command: []string{"aws-iam-authenticator", "token", "-i", "demo"}}
	cli := &contender{name: "aws eks get-token", m: fresh(), command: []string{"aws", "eks", "get-token", "--cluster-name=demo"}, rare: true}
	all := []*contender{empty, version, hit, eksHit, many, encrypted, contexts(50, 7.4), contexts(500, 24), uncached, authenticator, cli}
	for _, c := range all {
		c.run(b, -1)
		c.times = nil
	}
	entry := contents(must(filepath.Glob(filepath.Join(crowded.cache(), "credentials", "*.json")))(b)[0])
	for i := range 10000 {
		crowded.write(filepath.Join(crowded.cache(), "credentials", text.Digest(fmt.Sprint(i))+".json"), entry)
	}
	syscall.Sync()

	for round := 0; b.Loop(); round++ {
		for _, c := range all {
			if !c.rare || round%10 == 0 {
				c.run(b, round)
			}
		}
	}
	for _, c := range []*contender{hit, many, encrypted} {
		equal(b, "mints for "+c.name, lines(c.m.path("mints")), 1)
	}
	contains(b, encrypted.m.run(binary, "cache", "list").ok(), "encrypted")

	b.ReportMetric(0, "ns/op")
	ratio := func(a, b *contender) float64 { return median(a.times) / median(b.times) }
	for _, c := range all {
		fmt.Printf("%-30s %7.2f ms %7.1f x empty %6.1f MB\n", c.name, median(c.times), ratio(c, empty), c.megabytes(b, peak))
		if c.measured > 0 && ratio(c, empty) > c.measured*slack {
			b.Errorf("%s has become slower: it took %.1f x empty", c.name, c.measured)
		}
	}
}

// manyContexts returns a kubeconfig as kubectl writes it, with a CA of the usual size for each cluster.
func manyContexts(n int, plugin string) string {
	ca, _ := testutil.NewCA()
	config := api.NewConfig()
	for i := range n {
		name := fmt.Sprint("cluster-", i)
		config.CurrentContext = name
		config.Contexts[name] = &api.Context{Cluster: name, AuthInfo: name}
		config.Clusters[name] = &api.Cluster{Server: "https://" + name + ".invalid",
			CertificateAuthorityData: []byte(ca.Certificate + ca.Certificate)}
		config.AuthInfos[name] = &api.AuthInfo{Exec: &api.ExecConfig{APIVersion: credential.V1beta1, Command: plugin}}
	}
	text, _ := clientcmd.Write(*config)
	return string(text)
}
