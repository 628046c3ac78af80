// Package eks is the source for Amazon EKS: a presigned request, signed with
// whatever the AWS SDK's chain finds.
package eks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/auth/source/plugin"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
)

var (
	clusterKey = spec.Key{Name: "cluster_name", Type: spec.Text,
		Check: spec.Matches(`(arn:[-\w]+:eks:[-\w]+:\d+:cluster/)?[[:alnum:]][-.\w]*`, "an EKS cluster's name or ARN"),
		Help:  "Name or ARN of the EKS cluster, from which `host` and its CA are looked up"}
	clusterIDKey = spec.Key{Name: "cluster_id", Type: spec.Text, Check: spec.Matches(`[[:alnum:]][-\w]*`, "an EKS cluster's ID"),
		Help: "ID of a local cluster on AWS Outposts, which its tokens must name"}
	regionKey = spec.Key{Name: "region", Type: spec.Text, Check: spec.Matches(`[a-z][-a-z0-9]*`, "an AWS region, such as eu-west-1"),
		Help: "The cluster's region (default: AWS_REGION, or the profile's)"}
	profileKey  = spec.Key{Name: "profile", Type: spec.Text, Help: "AWS profile. It beats keys in the environment"}
	roleKey     = spec.Key{Name: "role_arn", Type: spec.Text, Check: checkRoleARN, Help: "Role to assume"}
	externalKey = spec.Key{Name: "external_id", Type: spec.Text, Help: "External ID that the role asks for"}
	sessionKey  = spec.Key{Name: "session_name", Type: spec.Text,
		Check:   spec.Short(64, spec.Matches(`[-\w+=,.@]+`, "letters, digits or any of _+=,.@-")),
		Default: "kubemint", Help: "Name of the role's session"}
	chainKey = spec.Key{Name: "assume_role", Type: spec.Blob, Check: checkRoles,
		Help: "Roles to assume one after another, before `role_arn`: a JSON list of objects with `role_arn`, and any of `external_id`, " +
			"`session_name`, `source_identity`, `tags` and `transitive_tag_keys`"}

	accessKeyIDKey = spec.Key{Name: "aws_access_key_id", Type: spec.Text, Help: "AWS access key. It beats `profile` and the environment"}
	secretKey      = spec.Key{Name: "aws_secret_access_key", Type: spec.Text, Secret: true, Help: "That access key's secret"}
	tokenKey       = spec.Key{Name: "aws_session_token", Type: spec.Text, Secret: true, Help: "That access key's session token"}
	configFilesKey = spec.Key{Name: "shared_config_files", Type: spec.List,
		Help: "AWS config files (default: AWS_CONFIG_FILE, or `~/.aws/config`)"}
	credentialsFilesKey = spec.Key{Name: "shared_credentials_files", Type: spec.List,
		Help: "AWS credentials files (default: AWS_SHARED_CREDENTIALS_FILE, or `~/.aws/credentials`)"}

	webRoleKey = spec.Key{Name: "web_identity_role_arn", Type: spec.Text, Check: checkRoleARN,
		Help: "Role to assume with `web_identity_token`, in place of any AWS keys"}
	webTokenKey = spec.Key{Name: "web_identity_token", Type: spec.Text, Secret: true,
		Help: "OpenID Connect token for that role (default: the file in AWS_WEB_IDENTITY_TOKEN_FILE)"}
)

func checkRoleARN(value string) error {
	return spec.Matches(`arn:[-\w]+:iam::\d+:role/\S+`, "a role's ARN, such as arn:aws:iam::123456789012:role/deployer")(value)
}

// Kind registers the source.
var Kind = source.Kind{Name: "eks", Open: open, Account: accountOf, LookUp: lookUp, LookUpKey: clusterKey,
	SharedKeys: []spec.Key{clusterKey, clusterIDKey, regionKey, source.IssuerCAKey},
	Keys: []spec.Key{clusterKey, regionKey, profileKey, roleKey, externalKey, sessionKey, chainKey, clusterIDKey,
		accessKeyIDKey, secretKey, tokenKey, configFilesKey, credentialsFilesKey, webRoleKey, webTokenKey, source.IssuerCAKey}}

// A caller is an AWS identity with the cluster that it is for.
type caller struct {
	env                environ.Environment
	cluster, clusterID string
	region, profile    string
	session, ca        string
	// The first credentials are the web identity's, or else these keys, or else what the SDK finds. They assume the roles in order.
	web   webIdentity
	keys  aws.Credentials
	roles []role
	// The paths are absolute.
	configFiles, credentialsFiles []string
	// secrets covers the token and the keys that were read.
	secrets     cachekey.Key
	execTimeout time.Duration
	declared    cachekey.Declared
}

func newCaller(in source.Input) (*caller, error) {
	s := in.Spec
	c := &caller{
		env: in.Env, cluster: s.Get(clusterKey), clusterID: s.Get(clusterIDKey), region: s.Get(regionKey), profile: s.Get(profileKey),
		session: s.Get(sessionKey), ca: s.Get(source.IssuerCAKey),
		configFiles:      sharedFiles(in, configFilesKey, "AWS_CONFIG_FILE", config.DefaultSharedConfigFilename()),
		credentialsFiles: sharedFiles(in, credentialsFilesKey, "AWS_SHARED_CREDENTIALS_FILE", config.DefaultSharedCredentialsFilename()),
		execTimeout:      s.Duration(plugin.TimeoutKey), declared: cachekey.DeclaredIn(s),
	}
	if whole, err := arn.Parse(c.cluster); err == nil {
		if c.region != "" && c.region != whole.Region {
			return nil, diagnose.Usage("{region} and the ARN in {cluster_name} differ").Fix("Leave {region} out.")
		}
		c.cluster, c.region = strings.TrimPrefix(whole.Resource, "cluster/"), whole.Region
	}
	return c, cmp.Or(s.Need("source eks", clusterKey), c.readRoles(s), c.readKeys(in), c.readWebIdentity(in), c.checkProcess())
}

func sharedFiles(in source.Input, key spec.Key, variable, usual string) []string {
	paths := in.Spec.List(key)
	if len(paths) == 0 {
		paths = []string{cmp.Or(in.Env.Vars.Get(variable), usual)}
	}
	for i, path := range paths {
		paths[i] = in.Env.Abs(path)
	}
	return paths
}

func (c *caller) readRoles(s spec.Spec) (err error) {
	c.roles, err = parseRoles(s.Get(chainKey))
	switch {
	case s.Has(roleKey):
		c.roles = append(c.roles, role{ARN: s.Get(roleKey), ExternalID: s.Get(externalKey), SessionName: c.session})
	case s.Has(externalKey), s.Has(sessionKey) && !s.Has(webRoleKey):
		return s.Need(s.Given(externalKey, sessionKey)[0], roleKey)
	}
	return err
}

func (c *caller) readKeys(in source.Input) error {
	given := in.Spec.Given(accessKeyIDKey, secretKey, tokenKey)
	if len(given) == 0 {
		return nil
	}
	secret, secretErr := in.Env.Read(in.Spec, secretKey)
	token, tokenErr := in.Env.Read(in.Spec, tokenKey)
	c.keys = aws.Credentials{AccessKeyID: in.Spec.Get(accessKeyIDKey), SecretAccessKey: secret, SessionToken: token}
	c.secrets = c.secrets.With(in.SecretKey(secretKey, secret), in.SecretKey(tokenKey, token))
	return cmp.Or(in.Spec.Need(given[0], accessKeyIDKey, secretKey), secretErr, tokenErr)
}

func (c *caller) readWebIdentity(in source.Input) (err error) {
	given := in.Spec.Given(webRoleKey, webTokenKey)
	if len(given) == 0 {
		return nil
	}
	if !in.Spec.Has(webTokenKey) {
		in.Spec = in.Spec.With(spec.Spec{webTokenKey.Name + spec.FileSuffix: in.Env.Vars.Get(webTokenVar)})
	}
	c.web.role = in.Spec.Get(webRoleKey)
	c.web.token, err = in.Env.Read(in.Spec, webTokenKey)
	c.secrets = c.secrets.With(in.SecretKey(webTokenKey, c.web.token))
	return cmp.Or(in.Spec.Need(given[0], webRoleKey, webTokenKey), err)
}

func open(in source.Input) (source.Identity, error) {
	c, err := newCaller(in)
	if err != nil {
		return source.Identity{}, err
	}
	name := cmp.Or(c.web.role, c.keys.AccessKeyID, c.profile, "credentials")
	if len(c.roles) > 0 {
		name = c.roles[len(c.roles)-1].ARN
	}
	return source.Identity{Source: c, Minted: true, Label: "AWS " + name + " for EKS cluster " + c.cluster, Key: c.key}, nil
}

func (c *caller) key() cachekey.Key {
	roles := fmt.Sprintf("%q", c.roles)
	key := cachekey.New("eks", c.cluster, c.clusterID, c.region, c.profile, c.session, c.ca, roles, c.web.role, c.keys.AccessKeyID)
	paths := slices.Concat(c.configFiles, c.credentialsFiles)
	// As arguments, the files are also searched for a credential_process.
	key = key.With(c.secrets, cachekey.AWS.Key(c.env, c.declared, append(paths, "--profile="+c.profile)...), cachekey.Machine())
	// Two folders can give one relative path different files.
	tokenFiles := []string{c.env.Vars.Get(webTokenVar), c.env.Vars.Get(containerTokenVar)}
	for _, path := range paths {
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
