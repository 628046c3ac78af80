// Package eks is the source for Amazon EKS: a presigned request, signed with
// whatever the AWS SDK's chain finds.
package eks

import (
	"cmp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/auth/source/plugin"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
)

var (
	clusterKey = spec.Key{Name: "cluster_name", Type: spec.Text,
		Check: spec.Matches(`(arn:[-\w]+:eks:[-\w]+:\d+:cluster/)?[[:alnum:]][-\w]*`, "an EKS cluster's name or ARN"),
		Help:  "Name or ARN of the EKS cluster, from which `host` and its CA are looked up"}
	clusterIDKey = spec.Key{Name: "cluster_id", Type: spec.Text, Check: spec.Matches(`[[:alnum:]][-\w]*`, "an EKS cluster's ID"),
		Help: "ID of a local cluster on AWS Outposts, which its tokens must name"}
	regionKey = spec.Key{Name: "region", Type: spec.Text, Check: spec.Matches(`[a-z][-a-z0-9]*`, "an AWS region, such as eu-west-1"),
		Help: "The cluster's region (default: AWS_REGION, or the profile's)"}
	profileKey = spec.Key{Name: "profile", Type: spec.Text, Help: "AWS profile. It beats keys in the environment"}
	roleKey    = spec.Key{Name: "role_arn", Type: spec.Text,
		Check: spec.Matches(`arn:[-\w]+:iam::\d+:role/\S+`, "a role's ARN, such as arn:aws:iam::123456789012:role/deployer"),
		Help:  "Role to assume"}
	externalKey = spec.Key{Name: "external_id", Type: spec.Text, Help: "External ID that the role asks for"}
	sessionKey  = spec.Key{Name: "session_name", Type: spec.Text,
		Check:   spec.Short(64, spec.Matches(`[-\w+=,.@]+`, "letters, digits or any of _+=,.@-")),
		Default: "kubemint", Help: "Name of the role's session"}
)

// Kind registers the source.
var Kind = source.Kind{Name: "eks", Open: open, LookUp: lookUp, LookUpKey: clusterKey,
	SharedKeys: []spec.Key{clusterKey, clusterIDKey, regionKey, source.IssuerCAKey},
	Keys:       []spec.Key{clusterKey, regionKey, profileKey, roleKey, externalKey, sessionKey, clusterIDKey, source.IssuerCAKey}}

// A caller is an AWS identity with the cluster that it is for.
type caller struct {
	env                         environ.Environment
	cluster, clusterID          string
	region, profile             string
	role, external, session, ca string
	execTimeout                 time.Duration
	declared                    cachekey.Declared
}

func newCaller(in source.Input) (*caller, error) {
	s := in.Spec
	c := &caller{
		env: in.Env, cluster: s.Get(clusterKey), clusterID: s.Get(clusterIDKey), region: s.Get(regionKey), profile: s.Get(profileKey),
		role: s.Get(roleKey), external: s.Get(externalKey), session: s.Get(sessionKey), ca: s.Get(source.IssuerCAKey),
		execTimeout: s.Duration(plugin.TimeoutKey), declared: cachekey.DeclaredIn(s),
	}
	if whole, err := arn.Parse(c.cluster); err == nil {
		if c.region != "" && c.region != whole.Region {
			return nil, diagnose.Usage("{region} and the ARN in {cluster_name} differ").Fix("Leave {region} out.")
		}
		c.cluster, c.region = strings.TrimPrefix(whole.Resource, "cluster/"), whole.Region
	}
	if s.Has(externalKey, sessionKey) && c.role == "" {
		return nil, s.Need(s.Given(externalKey, sessionKey)[0], roleKey)
	}
	return c, cmp.Or(s.Need("source eks", clusterKey), c.checkProcess())
}

func open(in source.Input) (source.Identity, error) {
	c, err := newCaller(in)
	if err != nil {
		return source.Identity{}, err
	}
	return source.Identity{
		Source: c, Minted: true, Label: "AWS " + cmp.Or(c.role, c.profile, "credentials") + " for EKS cluster " + c.cluster,
		Key: c.key,
	}, nil
}

func (c *caller) key() cachekey.Key {
	key := cachekey.New("eks", c.cluster, c.clusterID, c.region, c.profile, c.role, c.external, c.session, c.ca)
	key = key.With(cachekey.AWS.Key(c.env, c.declared, "--profile="+c.profile), cachekey.Machine())
	// Two folders can give one relative path different files.
	tokenFiles := []string{c.env.Vars.Get("AWS_WEB_IDENTITY_TOKEN_FILE"), c.env.Vars.Get(containerTokenVar)}
	for _, path := range []string{c.configFile(), c.credentialsFile()} {
		file, text := cachekey.File(path)
		key = key.With(cachekey.New(path), file)
		tokenFiles = append(tokenFiles, cachekey.TokenFilesIn(text)...)
	}
	for _, path := range tokenFiles {
		if path != "" {
			file, _ := cachekey.File(c.env.Abs(path))
			key = key.With(cachekey.New(c.env.Abs(path)), file)
		}
	}
	return key
}
